"""Generated rooms, furnished with the built-in shapes."""

import numpy as np

from pcl_kit.data import families
from pcl_kit.data.scenes import Scene
from pcl_kit.data.solids import area, box, scatter

_FURNITURE = (
    families.chair,
    families.table,
    families.sofa,
    families.bed,
    families.bookshelf,
    families.lamp,
)
_DENSITY = 400  # points per square metre
_GAP = 0.2  # metres between footprints


def builtin_rooms(count: int = 24, seed: int = 0) -> list[Scene]:
    """Rooms with a floor, four walls and furniture. Every fourth is a test room."""
    rng = np.random.default_rng(seed)
    return [_room(f"room_{i:02d}", "test" if i % 4 == 3 else "train", rng) for i in range(count)]


def _room(name: str, split: str, rng: np.random.Generator) -> Scene:
    size = rng.uniform([4.5, 4, 2.3], [6.5, 5.5, 2.8])
    shell = box(size.tolist())
    heights = shell[..., 2]
    walls = shell[np.ptp(heights, axis=1) > 0]
    things = [(0, _scan(shell[heights.max(1) == 0]))]
    for axis, side in ((0, -1), (0, 1), (1, -1), (1, 1)):
        things.append((1, _scan(walls[(side * walls[..., axis] > 0).all(1)])))
    taken: list[tuple[np.ndarray, np.ndarray]] = []
    for kind in [*rng.permutation(len(_FURNITURE)), *rng.choice([0, 0, 1, 4, 5], 6)]:
        points = _scan(np.concatenate([s for part in _FURNITURE[kind](rng) for s in part]))
        points = points[points[:, 2] > 0.01]  # a scanner does not see the underside
        angle = rng.integers(4) * np.pi / 2 + rng.normal(0, 0.1)
        points[:, :2] = points[:, :2] @ [
            [np.cos(angle), np.sin(angle)],
            [-np.sin(angle), np.cos(angle)],
        ]
        half = np.abs(points[:, :2]).max(0)
        for place in rng.uniform(-1, 1, (30, 2)) * (size[:2] / 2 - half):
            if all((np.abs(place - other) > half + reach + _GAP).any() for other, reach in taken):
                taken.append((place, half))
                things.append((2 + kind, points + [*place, 0]))
                break
    counts = [len(points) for _, points in things]
    xyz = np.concatenate([points for _, points in things]) + rng.normal(0, 0.005, (sum(counts), 3))
    return Scene(
        name,
        name,
        split,
        xyz.astype(np.float32),
        labels=np.repeat([label for label, _ in things], counts),
        classes=["floor", "wall", *(family.__name__ for family in _FURNITURE)],
        instance=np.repeat(1 + np.arange(len(things)), counts),
    )


def _scan(triangles: np.ndarray) -> np.ndarray:
    return scatter(triangles, round(_DENSITY * area(triangles)))
