"""One file in, one cloud out."""

from pcl_kit.data.readers.formats import SUFFIXES, read_cloud

__all__ = ["SUFFIXES", "read_cloud"]
