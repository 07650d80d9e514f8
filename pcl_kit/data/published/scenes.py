"""A converted scene, and its file."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pcl_kit.cache import atomic_path
from pcl_kit.errors import InputError

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Scene:
    """A room or one view of it: z up, in metres."""

    name: str
    room: str  # shared by rescans and frames, which must stay on one side of a split
    split: str
    xyz: np.ndarray  # (n, 3)
    rgb: np.ndarray | None = None  # (n, 3), 0-255
    labels: np.ndarray | None = None  # (n,) indices into `classes`; -1 is not scored
    classes: Sequence[str] | None = None
    instance: np.ndarray | None = None  # (n,) objects from 1; 0 belongs to none
    note: str | None = None  # what the user should know about this conversion

    def write(self, folder: Path) -> None:
        if not len(self.xyz) or not np.isfinite(self.xyz).all():
            raise InputError("has no points, or points that are not finite")
        types = {"xyz": "f4", "rgb": "u1", "labels": "i2", "instance": "i2"}
        types |= dict.fromkeys(("classes", "room", "split"), "U")
        arrays: dict[str, Any] = {
            key: np.asarray(value, dtype)
            for key, dtype in types.items()
            if (value := getattr(self, key)) is not None
        }
        with atomic_path(folder / f"{self.name}.npz") as path:
            np.savez_compressed(path, format_version=FORMAT_VERSION, **arrays)


SceneReader = Callable[[Path], Iterable[Scene]]


def distinct(paths: Iterable[Path], name_of: Callable[[Path], str], expected: str) -> list[Path]:
    """The paths in order. There must be some, and no two whose output would share a name."""
    paths = sorted(paths)
    if not paths:
        raise InputError(f"the source holds nothing like {expected}")
    [(name, count)] = Counter(map(name_of, paths)).most_common(1)
    if count > 1:
        raise InputError(f"the source holds {name} {count} times: choose one copy")
    return paths
