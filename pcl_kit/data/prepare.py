"""From clouds of any size, unit and pose to the one tensor that every recipe starts from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from pcl_kit import ops
from pcl_kit.data.augment import to_unit_sphere
from pcl_kit.errors import InputError
from pcl_kit.geometry.pose import align_heading, heading_agreement, uprightness

Clouds = np.ndarray | Tensor | Sequence[ArrayLike]

# Rotations that bring each axis to +z, as (source axis, sign) for the new x, y and z.
UP_AXES = {
    "z": ([0, 1, 2], [1, 1, 1]),
    "y": ([0, 2, 1], [1, -1, 1]),
    "x": ([2, 1, 0], [-1, 1, 1]),
    "-z": ([0, 1, 2], [1, -1, -1]),
    "-y": ([0, 2, 1], [1, 1, -1]),
    "-x": ([2, 1, 0], [1, 1, -1]),
}
_UP_SAMPLE = 256  # shapes that vote on the up axis
_UP_HANDICAP = {"z": 0.0, "y": 0.05, "x": 0.15}  # doubt goes to the commoner conventions
_HEADING_SAMPLE = 1024
_AGREEING = 0.5  # random headings score about 0, and random quarter turns about 0.3
_BATCH = 64


@dataclass(frozen=True)
class Prepared:
    points: Tensor  # (N, n, 3): z up, radius 1, points in random order
    sizes: Tensor  # (N, 4): radius, shorter side, longer side and height, in the source's unit
    up: str  # the source's up axis
    headings: str  # "aligned" or "stored"


def prepare(clouds: Clouds, n_points: int, up: str = "auto", headings: str = "aligned") -> Prepared:
    """Resample, stand up, turn and scale each cloud. Only an "auto" lets one affect another.

    `headings` is "aligned", "stored", or "auto" to keep the stored ones if they already agree.
    """
    if headings not in ("aligned", "stored", "auto"):
        raise InputError(f"headings must be aligned, stored or auto, not {headings!r}")
    check_up(up)
    if isinstance(clouds, str | Path):
        raise InputError(f"{clouds} is a path: read it first with pcl_kit.load_shapes(path).clouds")
    if getattr(clouds, "ndim", 3) not in (1, 3) or not hasattr(clouds, "__len__"):
        found = getattr(clouds, "shape", type(clouds).__name__)
        raise InputError(f"expected an (N, n, 3) array or a list of (n, 3) arrays, not {found}")
    if not len(clouds):
        raise InputError("there are no clouds")
    points, radii = torch.empty(len(clouds), n_points, 3), torch.empty(len(clouds), 1)
    for i, cloud in enumerate(clouds):
        unit, radii[i] = _unit_cloud(cloud, i)
        points[i] = _resample(unit, n_points)
    up = _guess_up(points) if up == "auto" else up
    if headings == "auto":
        agree = heading_agreement(_stand_up(_some(points, _HEADING_SAMPLE), up)) > _AGREEING
        headings = "stored" if agree else "aligned"
    extents = _pose(points, up, headings == "aligned")
    sides = extents[:, :2].sort().values
    sizes = radii * torch.cat([torch.ones_like(radii), sides, extents[:, 2:]], 1)
    return Prepared(points, sizes, up, headings)


def posed_in_order(clouds: Tensor, up: str) -> Tensor:
    """The standard pose of clouds (N, n, 3), with every point left in its row."""
    points = to_unit_sphere(clouds.float().mT).mT.contiguous()
    _pose(points, _guess_up(points) if up == "auto" else up)
    return points


def _pose(points: Tensor, up: str, align: bool = True) -> Tensor:
    """Stand up, turn and scale clouds in place; return their extents (N, 3) before scaling."""
    extents = torch.empty(len(points), 3)
    for batch, extent in zip(points.split(_BATCH), extents.split(_BATCH), strict=True):
        upright = _stand_up(batch, up)
        axes = (align_heading(upright) if align else upright).mT.contiguous()
        extent.copy_(axes.amax(2) - axes.amin(2))
        batch.copy_(to_unit_sphere(axes).mT)
    return extents


def judge_up(clouds: Sequence[np.ndarray]) -> str:
    """The up axis that these clouds seem to share."""
    voters = np.random.default_rng(0).permutation(len(clouds))[:_UP_SAMPLE]
    return prepare([clouds[row] for row in voters], 1024).up


def turned(cloud: np.ndarray, up: str, new_up: str) -> np.ndarray:
    """(n, 3) rotated so that one up axis becomes another."""
    for axis in (up, new_up):
        check_up(axis)
    before, after = (
        np.eye(3)[:, order] * signs for order, signs in map(UP_AXES.__getitem__, (up, new_up))
    )
    return cloud @ (before @ after.T).astype(cloud.dtype)


def check_up(up: str) -> None:
    if up not in ("auto", *UP_AXES):
        raise InputError(f"up must be auto or one of {', '.join(UP_AXES)}, not {up!r}")


def _unit_cloud(cloud: ArrayLike, position: int) -> tuple[Tensor, float]:
    """The finite points, centred in float64 and scaled to radius 1, and that radius."""
    try:
        xyz = np.asarray(cloud, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"cloud {position} is not an array of numbers: {error}") from error
    if xyz.ndim != 2 or xyz.shape[1] != 3:
        raise InputError(f"cloud {position} has shape {xyz.shape}, not (n, 3)")
    if not np.isfinite(xyz).all():
        xyz = xyz[np.isfinite(xyz).all(1)]
    if not len(xyz):
        raise InputError(f"cloud {position} has no finite point")
    if (xyz == xyz[0]).all():
        raise InputError(f"cloud {position} is one repeated point")
    xyz = xyz - xyz.mean(0)
    radius = float(np.sqrt(np.einsum("ij,ij->i", xyz, xyz).max()))
    return torch.from_numpy((xyz / radius).astype(np.float32, order="C")), radius


def _resample(cloud: Tensor, n: int) -> Tensor:
    """n points in random order: evenly spread ones from a dense cloud, a sparse one filled in."""
    generator = torch.Generator().manual_seed(0)
    cloud = cloud[torch.randperm(len(cloud), generator=generator)[: 8 * n]]
    _, distinct = np.unique(cloud.numpy().view("V12"), return_index=True)  # undoes any padding
    cloud = cloud[np.sort(distinct)]
    if len(cloud) < n:
        cloud = torch.cat([cloud, _points_between(cloud, 2 * (n - len(cloud)), generator)])
    if len(cloud) > n:
        cloud = cloud[ops.farthest_points(cloud[None], n)[0]]
    return cloud[torch.randperm(n, generator=generator)]


def _points_between(cloud: Tensor, n: int, generator: torch.Generator) -> Tensor:
    """n random points on small triangles of neighbouring points."""
    around = ops.knn(cloud[None], 6)[0].sort().values[torch.arange(n) % len(cloud)]
    corners = around.gather(1, torch.rand(around.shape, generator=generator).argsort()[:, :3])
    weights = torch.empty(corners.shape).exponential_(generator=generator)
    return (cloud[corners] * (weights / weights.sum(1, keepdim=True))[..., None]).sum(1)


def _stand_up(clouds: Tensor, up: str) -> Tensor:
    order, signs = UP_AXES[up]
    return clouds[..., order] * torch.tensor(signs)


def _some(clouds: Tensor, count: int) -> Tensor:
    return clouds[torch.randperm(len(clouds), generator=torch.Generator().manual_seed(0))[:count]]


def _guess_up(clouds: Tensor) -> str:
    voters = _some(clouds, _UP_SAMPLE)
    evidence = {
        up: torch.cat([uprightness(_stand_up(batch, up)) for batch in voters.split(_BATCH)]).mean()
        for up in _UP_HANDICAP
    }
    return max(evidence, key=lambda up: float(evidence[up]) - _UP_HANDICAP[up])
