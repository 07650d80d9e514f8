"""From clouds of any size, unit and pose to the one tensor that every recipe starts from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from pcl_kit import ops
from pcl_kit.data.augment import to_unit_sphere
from pcl_kit.errors import InputError
from pcl_kit.geometry.cleaning import ground, strays
from pcl_kit.geometry.pose import align_heading, heading_agreement, rotation_about, uprightness
from pcl_kit.progress import progress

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
_MANY = 50_000  # larger collections are kept in half precision
_POOL = 8  # times as many points as are kept are looked at


@dataclass(frozen=True)
class Prepared:
    points: Tensor  # (N, n, 3): z up, radius 1, points in random order
    sizes: Tensor  # (N, 4): radius, shorter side, longer side and height, in the source's unit
    up: str  # the source's up axis, or "any"
    headings: str  # "aligned" or "stored"
    removed: Tensor  # (N, 2): the shares of the points that were strays, and ground
    rotations: Tensor  # (N, 3, 3): `cloud @` this is in the pose of `points`

    def take(self, rows: np.ndarray) -> Prepared:
        taken = {
            name: getattr(self, name)[rows] for name in ("points", "sizes", "removed", "rotations")
        }
        return replace(self, **taken)


def prepare(
    clouds: Clouds, n_points: int, up: str = "auto", headings: str = "aligned", clean: bool = False
) -> Prepared:
    """Clean, resample, stand up, turn and scale each cloud. Only an "auto" lets one affect another.

    `headings` is "aligned", "stored", or "auto" to keep the stored ones if they already agree.
    """
    if headings not in ("aligned", "stored", "auto"):
        raise InputError(f"headings must be aligned, stored or auto, not {headings!r}")
    check_up(up)
    clouds = as_list(clouds)
    dtype = torch.float16 if len(clouds) > _MANY else torch.float32
    points, radii = torch.empty(len(clouds), n_points, 3, dtype=dtype), torch.empty(len(clouds), 1)
    if up == "auto":
        voters = [clouds[row] for row in _some(torch.arange(len(clouds)), _UP_SAMPLE)]
        up = _guess_up(torch.stack([_unit_cloud(c, n_points, "any", clean)[0] for c in voters]))
    removed = torch.empty(len(clouds), 2)
    for i, cloud in enumerate(progress(clouds, "preparing")):
        points[i], radii[i], removed[i] = _unit_cloud(cloud, n_points, up, clean)
    if headings == "auto":
        agree = heading_agreement(_stand_up(_some(points, _HEADING_SAMPLE), up)) > _AGREEING
        headings = "stored" if agree else "aligned"
    extents, rotations = _pose(points, up, headings == "aligned")
    return Prepared(points, _sizes(radii, extents), up, headings, removed, rotations)


def as_list(clouds: Clouds) -> list[np.ndarray]:
    """The finite points (n_i, 3) of each cloud. Good ones are not copied."""
    if isinstance(clouds, str | Path):
        raise InputError(f"{clouds} is a path: read it first with pcl_kit.load_shapes(path).clouds")
    if getattr(clouds, "ndim", 3) not in (1, 3) or not hasattr(clouds, "__len__"):
        found = getattr(clouds, "shape", type(clouds).__name__)
        raise InputError(f"expected an (N, n, 3) array or a list of (n, 3) arrays, not {found}")
    if not len(clouds):
        raise InputError("there are no clouds")
    return [_finite(cloud, position) for position, cloud in enumerate(clouds)]


def stood_again(shapes: Prepared, rotations: Tensor) -> Prepared:
    """Rotate each shape's points in place, by rotations (N, 3, 3), and align its heading anew."""
    extents = torch.empty(len(rotations), 3)
    for rows in torch.arange(len(rotations)).split(_BATCH):
        batch = shapes.points[rows].float()
        scale = shapes.sizes[rows, 1:].sum(1) / (batch.amax(1) - batch.amin(1)).sum(1)
        batch = batch @ rotations[rows]
        sides, heading = _pose(batch, "z")
        extents[rows] = sides * scale[:, None] / shapes.sizes[rows, :1]
        shapes.rotations[rows] = shapes.rotations[rows] @ rotations[rows] @ heading
        shapes.points[rows] = batch.to(shapes.points.dtype)
    return replace(shapes, sizes=_sizes(shapes.sizes[:, :1], extents), headings="aligned")


def _sizes(radii: Tensor, extents: Tensor) -> Tensor:
    sides = extents[:, :2].sort().values
    return radii * torch.cat([torch.ones_like(radii), sides, extents[:, 2:]], 1)


def posed_in_order(clouds: Tensor, up: str) -> Tensor:
    """The standard pose of clouds (N, n, 3), with every point left in its row."""
    check_up(up)
    points = to_unit_sphere(clouds.float().mT).mT.contiguous()
    _pose(points, _guess_up(_some(points, _UP_SAMPLE)) if up == "auto" else up)
    return points


def _pose(points: Tensor, up: str, align: bool = True) -> tuple[Tensor, Tensor]:
    """Stand up, turn and scale clouds in place: their extents (N, 3) before scaling, and the
    rotations (N, 3, 3)."""
    extents, headings = torch.empty(len(points), 3), torch.empty(len(points))
    for batch, extent, heading in zip(
        *(x.split(_BATCH) for x in (points, extents, headings)), strict=True
    ):
        upright = _stand_up(batch, up)
        axes = (align_heading(upright) if align else upright).mT.contiguous()
        extent.copy_(axes.amax(2) - axes.amin(2))
        batch.copy_((axes := to_unit_sphere(axes)).mT)
        (xx, xy), (yx, yy) = (axes[:, :2] @ upright[..., :2]).permute(1, 2, 0)
        heading.copy_(torch.atan2(yx - xy, xx + yy))
    return extents, _stand_up(torch.eye(3), up) @ rotation_about(2, headings).mT


def judge_up(clouds: Sequence[np.ndarray]) -> str:
    """The up axis that these clouds seem to share."""
    voters = np.random.default_rng(0).permutation(len(clouds))[:_UP_SAMPLE]
    return prepare([clouds[row] for row in voters], 1024).up


def standing_up(up: str) -> np.ndarray:
    """(3, 3): `cloud @` this has that axis as +z. With "any", nothing is turned."""
    order, signs = UP_AXES["z" if up == "any" else up]
    return np.eye(3)[:, order] * signs


def turned(cloud: np.ndarray, up: str, new_up: str) -> np.ndarray:
    """(n, 3) rotated so that one up axis becomes another."""
    for axis in (up, new_up):
        check_up(axis)
    return cloud @ (standing_up(up) @ standing_up(new_up).T).astype(cloud.dtype)


def check_up(up: str) -> None:
    if up not in ("auto", "any", *UP_AXES):
        raise InputError(f"up must be auto, any or one of {', '.join(UP_AXES)}, not {up!r}")


def _finite(cloud: ArrayLike, position: int) -> np.ndarray:
    try:
        xyz = np.asarray(cloud)
        xyz = xyz if xyz.dtype.kind == "f" else xyz.astype(np.float64)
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
    return xyz


def _unit_cloud(cloud: np.ndarray, n: int, up: str, clean: bool) -> tuple[Tensor, float, Tensor]:
    """n points, centred in float64 and scaled to radius 1; that radius; the shares removed."""
    xyz, removed = cloud.astype(np.float64), torch.zeros(2)
    if clean:
        xyz, removed = cleaned(xyz, _POOL * n, up)
    xyz = xyz - xyz.mean(0)
    radius = float(np.sqrt(np.einsum("ij,ij->i", xyz, xyz).max()))
    return _resample(torch.from_numpy((xyz / radius).astype("f4", order="C")), n), radius, removed


def cleaned(cloud: np.ndarray, most: int, up: str) -> tuple[np.ndarray, Tensor]:
    """The cloud itself if it is clean, and otherwise what is left of at most `most` points."""
    rng = np.random.default_rng(0)
    seen = rng.choice(cloud, most, replace=False) if len(cloud) > most else cloud
    joined = left = seen[~strays(seen)]
    if up != "any":
        left = joined[~ground(joined @ standing_up(up))]
    if len(left) == len(seen):
        return cloud, torch.zeros(2)
    return left, torch.tensor([len(seen) - len(joined), len(joined) - len(left)]) / len(seen)


def _resample(cloud: Tensor, n: int) -> Tensor:
    """n points in random order: evenly spread ones from a dense cloud, a sparse one filled in."""
    generator = torch.Generator().manual_seed(0)
    cloud = cloud[torch.randperm(len(cloud), generator=generator)[: _POOL * n]]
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
    return clouds.float() @ torch.from_numpy(standing_up(up)).float()


def _some(clouds: Tensor, count: int) -> Tensor:
    return clouds[torch.randperm(len(clouds), generator=torch.Generator().manual_seed(0))[:count]]


def _guess_up(voters: Tensor) -> str:
    evidence = {
        up: torch.cat([uprightness(_stand_up(batch, up)) for batch in voters.split(_BATCH)]).mean()
        for up in _UP_HANDICAP
    }
    return max(evidence, key=lambda up: float(evidence[up]) - _UP_HANDICAP[up])
