"""Networks."""

from pcl_kit.models.backbone import Backbone
from pcl_kit.models.dgcnn import DGCNN, EdgeConv
from pcl_kit.models.point_vit import PointViT
from pcl_kit.models.pointnet2 import PointNet2
from pcl_kit.models.sr_unet import SRUNet

__all__ = ["BACKBONES", "DGCNN", "Backbone", "EdgeConv", "PointNet2", "PointViT", "SRUNet"]

BACKBONES: dict[str, type[Backbone]] = {
    kind.name: kind for kind in (PointNet2, SRUNet, PointViT, DGCNN)
}
