"""`PointCluster`: one interface and one stored format over the two recipes."""
