"""Networks."""

from pcl_kit.models.dgcnn import DGCNN, EdgeConv

__all__ = ["DGCNN", "EdgeConv"]
