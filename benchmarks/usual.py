"""The other backbones as they are usually written, on the kit's own weights.

They are the references for the tests and the benchmark: clouds (B, N, 3) -> (B, N, C).
"""

from collections.abc import Iterable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


def pick(x: Tensor, rows: Tensor) -> Tensor:
    return x[torch.arange(len(x), device=x.device).view(-1, *[1] * (rows.ndim - 1)), rows]


def squared_distances(a: Tensor, b: Tensor) -> Tensor:
    return a.square().sum(2)[:, :, None] + b.square().sum(2)[:, None] - 2 * a @ b.mT


def farthest_points(clouds: Tensor, n: int) -> Tensor:
    gaps, chosen = torch.full_like(clouds[..., 0], torch.inf), [clouds[:, 0, 0].long() * 0]
    for _ in range(n - 1):
        gaps = gaps.minimum((clouds - pick(clouds, chosen[-1])[:, None]).square().sum(2))
        chosen.append(gaps.argmax(1))
    return torch.stack(chosen, dim=1)


def ball_query(points: Tensor, centres: Tensor, radius: float, k: int) -> Tensor:
    n = points.shape[1]
    inside = squared_distances(centres, points) <= radius**2
    rows = torch.arange(n, device=points.device).where(inside, n).sort().values[..., :k]
    return rows.where(rows < n, rows[..., :1])


def neighbour_table(cells: Tensor) -> list[list[int]]:
    """(M, 3) -> 27 lists of each voxel's neighbour, or -1, from a hash table."""
    rows = {tuple(cell): row for row, cell in enumerate(cells.tolist())}
    steps = [(i, j, k) for i in (-1, 0, 1) for j in (-1, 0, 1) for k in (-1, 0, 1)]
    return [[rows.get((x + i, y + j, z + k), -1) for x, y, z in rows] for i, j, k in steps]


def _norm(x: Tensor, norm: Any) -> Tensor:
    statistics = norm.running_mean, norm.running_var
    return F.batch_norm(x, *statistics, norm.weight, norm.bias, norm.training)


def _conv(x: Tensor, linear: Any) -> Tensor:
    """A 1 x 1 convolution of (B, C, ...)."""
    return F.conv1d(x.flatten(2), linear.weight[..., None], linear.bias).unflatten(2, x.shape[2:])


def _mlp(x: Tensor, layers: Iterable[Any]) -> Tensor:
    for layer in layers:
        x = _norm(_conv(x, layer.linear), layer.norm).relu()
    return x


def _propagate(block: Any, points: Tensor, own: Tensor, centres: Tensor, coarse: Tensor) -> Tensor:
    nearest = squared_distances(points, centres).argsort()[..., :3]
    weights = 1 / ((pick(centres, nearest) - points[:, :, None]).square().sum(3) + 1e-8)
    mixed = (pick(coarse, nearest) * (weights / weights.sum(2, keepdim=True))[..., None]).sum(2)
    return _mlp(torch.cat([own, mixed], dim=2).mT, [block.first, *block.rest]).mT


def pointnet2(model: Any, clouds: Tensor) -> Tensor:
    levels = [(clouds, clouds)]
    for count, balls in zip(model.sizes["centres"], model.levels, strict=True):
        points, features = levels[-1]
        centres, pooled = pick(points, farthest_points(points, count)), []
        for ball in balls:
            near = ball_query(points, centres, ball.radius, ball.k)
            x = torch.cat([pick(features, near), pick(points, near) - centres[:, :, None]], dim=3)
            x = _mlp(x.permute(0, 3, 2, 1), [ball.first, *ball.middle, ball.last])
            pooled.append(x.max(2).values.mT)
        levels.append((centres, torch.cat(pooled, dim=2)))
    x = _mlp(torch.cat(levels[-1][::-1], dim=2).mT, [*model.top, model.last]).max(2).values[:, None]
    centres = torch.zeros_like(clouds[:, :1])
    for block, (points, own) in zip(model.decoder, levels[::-1], strict=True):
        centres, x = points, _propagate(block, points, own, centres, x)
    return x


def point_vit(model: Any, clouds: Tensor) -> Tensor:
    centres, embed = pick(clouds, farthest_points(clouds, model.sizes["patches"])), model.embed
    near = squared_distances(centres, clouds).topk(model.sizes["patch_points"], largest=False)[1]
    x = (pick(clouds, near) - centres[:, :, None]).flatten(0, 1).mT
    x = _conv(_mlp(x, [embed.first]), embed.second)
    x = torch.cat([x.max(2, keepdim=True).values.expand_as(x), x], dim=1)
    x = _conv(_mlp(x, [embed.third]), embed.fourth).max(2).values.unflatten(0, near.shape[:2])
    tokens = torch.cat(model.transformer(x, centres), dim=2)
    return _propagate(model.decoder, clouds, clouds, centres, tokens)


def sr_unet(model: Any, clouds: Tensor) -> Tensor:
    """A dense U-Net on the clouds' whole box. Masks keep the empty voxels empty."""
    cells, block = (clouds / model.sizes["voxel"]).floor().long(), 2 ** len(model.down)
    cells -= cells.amin((0, 1)) // block * block
    size = (cells.amax((0, 1)) // block + 1) * block
    where = torch.arange(len(clouds), device=clouds.device)[:, None], *cells.unbind(2)
    grid = clouds.new_zeros(len(clouds), *size.tolist(), 4)
    grid.index_put_(where, F.pad(clouds, (0, 1), value=1), accumulate=True)
    x = (grid / grid[..., 3:].clamp_min(1)).movedim(4, 1)

    def norm(x: Tensor, layer: Any, mask: Tensor) -> Tensor:
        rows = x.movedim(1, 4)
        return torch.zeros_like(rows).index_put((mask,), _norm(rows[mask], layer)).movedim(4, 1)

    def conv(x: Tensor, layer: Any, mask: Tensor) -> Tensor:
        side = 3 if len(layer.weight) == 27 else 2
        weight = layer.weight.permute(2, 1, 0).unflatten(2, (side,) * 3)
        if mask.shape[1] > x.shape[2]:
            return norm(F.conv_transpose3d(x, weight.transpose(0, 1), stride=2), layer.norm, mask)
        return norm(F.conv3d(x, weight, stride=4 - side, padding=side - 2), layer.norm, mask)

    def stage(x: Tensor, layers: Any, mask: Tensor, *skip: Tensor) -> Tensor:
        x = torch.cat([conv(x, layers.resize, mask).relu(), *skip], dim=1)
        for b in layers.blocks:
            shortcut = norm(_conv(x, b.shortcut[0]), b.shortcut[1], mask) if b.shortcut else x
            x = (conv(conv(x, b.first, mask).relu(), b.second, mask) + shortcut).relu()
        return x

    mask, finer = x[:, 3] > 0, []
    x = conv(x, model.stem, mask).relu()
    for layers in model.down:
        finer.append((mask, x))
        mask = F.max_pool3d(mask.float(), 2).bool()
        x = stage(x, layers, mask)
    for layers, (mask, skip) in zip(model.up, finer[::-1], strict=True):
        x = stage(x, layers, mask, skip)
    return x.movedim(1, 4)[where]
