"""Convolution over occupied voxels only. A voxel is one integer key: cloud, x, y and z."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from pcl_kit.errors import InputError

_BITS = 15  # per axis
_MIDDLE = 2 ** (_BITS - 1)


def pack(owners: Tensor | int, cells: Tensor) -> Tensor:
    """Clouds (...) and cells (..., 3) -> keys (...). Adding keys adds cells."""
    x, y, z = cells.unbind(-1)
    return ((owners * 2**_BITS + x) * 2**_BITS + y) * 2**_BITS + z


def unpack(keys: Tensor) -> tuple[Tensor, Tensor]:
    cells = torch.stack([keys >> 2 * _BITS, keys >> _BITS, keys], dim=-1) % 2**_BITS
    return keys >> 3 * _BITS, cells


def voxelise(clouds: Tensor, size: float) -> tuple[Tensor, Tensor]:
    """(B, N, 3) -> the sorted keys (M,) of occupied voxels, and each point's voxel (B, N)."""
    cells = (clouds / size).floor()
    if not cells.abs().max() < _MIDDLE - 32:
        raise InputError(f"points must lie within {_MIDDLE - 32} voxels of the origin")
    owners = torch.arange(len(clouds), device=clouds.device)[:, None]
    return pack(owners, cells.long() + _MIDDLE).unique(return_inverse=True)


@dataclass
class KernelMap:
    """`table[k, i]` is the input row that output row i reads at kernel position k, or -1."""

    table: Tensor  # (K, M)
    n_inputs: int

    def __post_init__(self) -> None:
        used = self.table >= 0
        self.positions, self.targets = used.nonzero().T
        self.sources = self.table[self.positions, self.targets]
        self.counts = used.sum(1).tolist()
        self.by_target = (used.flatten().cumsum(0) - 1).view_as(used).T[used.T]
        self.starts = F.pad(used.sum(0).cumsum(0)[:-1], (1, 0))

    @cached_property
    def reverse(self) -> KernelMap:
        """The same pairs the other way: for gradients, and for transposed convolution."""
        table = self.table.new_full((len(self.table), self.n_inputs), -1)
        table[self.positions, self.sources] = self.targets
        return KernelMap(table, self.table.shape[1])


def neighbour_map(keys: Tensor) -> KernelMap:
    """For a 3 x 3 x 3 convolution that keeps the same voxels."""
    steps = torch.arange(-1, 2, device=keys.device)
    wanted = keys + pack(0, torch.cartesian_prod(steps, steps, steps[:1]))[:, None]
    at, found = torch.searchsorted(keys, wanted), []
    for dz in range(3):  # voxels that differ in z alone are adjacent among sorted keys
        hit = keys[at.clamp_max(len(keys) - 1)] == wanted + dz
        found.append(at.where(hit, -1))
        at = at + hit
    return KernelMap(torch.stack(found, dim=1).flatten(0, 1), len(keys))


def coarsen(keys: Tensor) -> tuple[Tensor, KernelMap]:
    """The voxels of twice the size, and the map of a 2 x 2 x 2 convolution with stride 2."""
    owners, cells = unpack(keys)
    coarse, parents = pack(owners, cells // 2).unique(return_inverse=True)
    x, y, z = (cells % 2).T
    table = keys.new_full((8, len(coarse)), -1)
    table[4 * x + 2 * y + z, parents] = torch.arange(len(keys), device=keys.device)
    return coarse, KernelMap(table, len(keys))


def sparse_conv(x: Tensor, weight: Tensor, routes: KernelMap) -> Tensor:
    """x (M_in, C_in), weight (K, C_in, C_out) -> (M_out, C_out). Only existing pairs cost time."""
    return _SparseConv.apply(x.to(weight.dtype), weight, routes)


class _SparseConv(torch.autograd.Function):
    """Keeps x alone for the backward pass, not a copy of it per pair."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, routes: KernelMap) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.routes = routes
        return _convolve(x, weight, routes)

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, Tensor, None]:
        x, weight = ctx.saved_tensors
        d_weight = torch.empty_like(weight)
        d_x = _convolve(d_out.contiguous(), weight.mT, ctx.routes.reverse, (x, d_weight))
        return d_x, d_weight, None


def _convolve(
    x: Tensor, weight: Tensor, routes: KernelMap, also: tuple[Tensor, Tensor] | None = None
) -> Tensor:
    """Going backward, `also` holds the layer's input and a tensor for the weight's gradient."""
    messages = x.new_empty(len(routes.sources), weight.shape[2])
    pieces = (t.split(routes.counts) for t in (routes.sources, routes.targets, messages))
    for k, (sources, targets, out) in enumerate(zip(*pieces, strict=True)):
        gathered = x.index_select(0, sources)
        torch.mm(gathered, weight[k], out=out)
        if also:
            torch.mm(also[0].index_select(0, targets).T, gathered, out=also[1][k])
    return F.embedding_bag(routes.by_target, messages, routes.starts, mode="sum")
