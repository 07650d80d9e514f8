"""Numberings that the published data sets define. `pcl_kit.datasets` reads their files."""
