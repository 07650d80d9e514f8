"""Point operations: plain torch on any device, with Numba kernels for float32 on the CPU."""

from pcl_kit.ops.activation import affine_leaky_relu
from pcl_kit.ops.edges import Moments, edge_max
from pcl_kit.ops.grouping import ball_query, interpolate, take_rows
from pcl_kit.ops.neighbours import knn
from pcl_kit.ops.pooling import normalise_and_activate, normalise_and_pool
from pcl_kit.ops.products import linear
from pcl_kit.ops.recomputing import recomputed
from pcl_kit.ops.sampling import farthest_points

__all__ = [
    "Moments",
    "affine_leaky_relu",
    "ball_query",
    "edge_max",
    "farthest_points",
    "interpolate",
    "knn",
    "linear",
    "normalise_and_activate",
    "normalise_and_pool",
    "recomputed",
    "take_rows",
]
