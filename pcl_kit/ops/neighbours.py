"""Nearest neighbours in each cloud."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pcl_kit.device import full_precision
from pcl_kit.ops.cpu.launch import use_kernels
from pcl_kit.ops.cpu.simd import LANES
from pcl_kit.ops.cpu.top_k import select_largest
from pcl_kit.ops.products import linear

_CPU_TILE = 2**20  # scores held at once: 4 MB stays in cache
_DEVICE_TILE = 2**26


@torch.no_grad()
@full_precision
def knn(x: Tensor, k: int, queries: Tensor | None = None) -> Tensor:
    """Each point's k nearest points, itself included, in no particular order.

    x (B, N, C) -> int32 indices (B, N, min(k, N)). With `queries` (B, Q, C), the nearest points
    of x to each of those: (B, Q, min(k, N)). Distances are never below float32.
    """
    x = x.to(torch.promote_types(x.dtype, torch.float32))
    (batch, n, _), k = x.shape, min(k, x.shape[1])
    x = x - (middle := x.mean(1, keepdim=True))  # so that the products below do not cancel
    queries = x if queries is None else queries - middle
    q = queries.shape[1]
    padding = -n % LANES
    candidates = F.pad(x, (0, 0, 0, padding)) if padding else x
    # x_i . x_j - |x_j|^2 / 2 grows as j nears i.
    offset = F.pad(torch.linalg.vector_norm(x, dim=2).square() / -2, (0, padding), value=-torch.inf)
    tile = _CPU_TILE if x.is_cpu else _DEVICE_TILE
    rows, clouds = max(1, min(q, tile // n)), max(1, tile // (n * q))
    nearest = x.new_empty((batch, q, k), dtype=torch.int32)
    for b in range(0, batch, clouds):
        group = slice(b, b + clouds)
        for i in range(0, q, rows):
            block, out = queries[group, i : i + rows], nearest[group, i : i + rows]
            others = candidates[group]
            dots = linear(block, others[0]) if len(block) == 1 else block @ others.mT
            if use_kernels(x):
                select_largest(dots, offset[group], out)
            else:
                out.copy_(dots.add_(offset[group, None]).topk(k, sorted=False).indices)
    return nearest
