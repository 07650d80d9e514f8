"""One file in, one cloud out."""

from pcl_kit.files.formats import SUFFIXES, read_cloud

__all__ = ["SUFFIXES", "read_cloud"]
