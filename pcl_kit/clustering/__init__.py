"""PointCluster's stages 2 and 3, and its baselines. Nothing in here receives a true label."""
