"""A sparse residual U-Net on voxels: Res16UNet34C (Choy et al. 2019)."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcl_kit.models.backbone import Backbone
from pcl_kit.ops import sparse
from pcl_kit.ops.sparse import KernelMap


class Convolution(nn.Module):
    """A sparse convolution with `positions` weights, then BatchNorm: (M, C_in) -> (M', C_out)."""

    def __init__(self, positions: int, in_width: int, out_width: int) -> None:
        super().__init__()
        spread = (positions * in_width) ** -0.5
        self.weight = nn.Parameter(spread * torch.randn(positions, in_width, out_width))
        self.norm = nn.BatchNorm1d(out_width)

    def forward(self, x: Tensor, routes: KernelMap) -> Tensor:
        return self.norm(sparse.sparse_conv(x, self.weight, routes))


class Residual(nn.Module):
    def __init__(self, in_width: int, width: int) -> None:
        super().__init__()
        self.first, self.second = Convolution(27, in_width, width), Convolution(27, width, width)
        self.shortcut = nn.Sequential()
        if in_width != width:
            self.shortcut.extend([nn.Linear(in_width, width, bias=False), nn.BatchNorm1d(width)])

    def forward(self, x: Tensor, routes: KernelMap) -> Tensor:
        return (self.second(self.first(x, routes).relu(), routes) + self.shortcut(x)).relu()


class Stage(nn.Module):
    """A change of voxel size, then residual blocks. On the way up, a skip joins in between."""

    def __init__(self, in_width: int, width: int, blocks: int, skip_width: int = 0) -> None:
        super().__init__()
        resized = width if skip_width else in_width
        self.resize = Convolution(8, in_width, resized)
        widths = [resized + skip_width, *[width] * (blocks - 1)]
        self.blocks = nn.ModuleList(Residual(w, width) for w in widths)

    def forward(self, x: Tensor, across: KernelMap, within: KernelMap, *skip: Tensor) -> Tensor:
        x = torch.cat([self.resize(x, across).relu(), *skip], dim=1)
        for block in self.blocks:
            x = block(x, within)
        return x


class SRUNet(Backbone):
    """The first half of `widths` and `blocks` goes down, the second comes back up."""

    name = "sr_unet"

    def __init__(
        self,
        voxel: float = 0.025,
        stem: int = 32,
        widths: Sequence[int] = (32, 64, 128, 256, 256, 128, 96, 96),
        blocks: Sequence[int] = (2, 3, 4, 6, 2, 2, 2, 2),
    ) -> None:
        super().__init__(voxel=voxel, stem=stem, widths=widths, blocks=blocks)
        depth, inputs = len(widths) // 2, [stem, *widths[:-1]]
        skips = [0] * depth + inputs[:depth][::-1]
        stages = list(map(Stage, inputs, widths, blocks, skips, strict=True))
        self.stem = Convolution(27, 4, stem)
        self.down, self.up = nn.ModuleList(stages[:depth]), nn.ModuleList(stages[depth:])
        self.width, self.point_width = 2 * widths[depth - 1], widths[-1]

    def whole(self, clouds: Tensor) -> Tensor:
        x, keys, _, _ = self._encode(clouds)
        owners = sparse.unpack(keys)[0]
        return torch.cat([_reduce(x, owners, len(clouds), how) for how in ("amax", "mean")], dim=1)

    def pointwise(self, clouds: Tensor) -> Tensor:
        x, _, voxel_of, finer = self._encode(clouds)
        for stage, (skip, within, across) in zip(self.up, finer[::-1], strict=True):
            x = stage(x, across.reverse, within, skip)
        return x.index_select(0, voxel_of.flatten()).view(*clouds.shape[:2], -1)

    def _encode(
        self, clouds: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, list[tuple[Tensor, KernelMap, KernelMap]]]:
        """The coarsest features and their keys, each point's voxel, and the finer levels."""
        keys, voxel_of = sparse.voxelise(clouds, self.sizes["voxel"])
        x = _reduce(clouds.flatten(0, 1), voxel_of.flatten(), len(keys), "mean")
        within, finer = sparse.neighbour_map(keys), []
        x = self.stem(F.pad(x, (0, 1), value=1), within).relu()
        for stage in self.down:
            keys, across = sparse.coarsen(keys)
            finer.append((x, within, across))
            within = sparse.neighbour_map(keys)
            x = stage(x, across, within)
        return x, keys, voxel_of, finer


def _reduce(x: Tensor, groups: Tensor, count: int, how: str) -> Tensor:
    blank = x.new_zeros(count, x.shape[1])
    return blank.scatter_reduce(0, groups[:, None].expand_as(x), x, how, include_self=False)
