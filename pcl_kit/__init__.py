"""Deep clustering of 3-D point clouds. Names load on first use, so importing is instant."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pcl_kit.datasets.loading import load_shapes
    from pcl_kit.estimator.point_cluster import PointCluster
    from pcl_kit.files import read_cloud

__all__ = ["PointCluster", "load_shapes", "read_cloud"]

_HOMES = {
    "PointCluster": "estimator.point_cluster",
    "load_shapes": "datasets.loading",
    "read_cloud": "files",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"pcl_kit.{_HOMES[name]}"), name)
    if name in ("models", "metrics"):
        return import_module(f"pcl_kit.{name}")
    raise AttributeError(f"module 'pcl_kit' has no attribute {name!r}")
