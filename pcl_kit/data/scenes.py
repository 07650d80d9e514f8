"""Rooms and scans of them: the scene file, and a split that keeps each room on one side."""

import hashlib
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pcl_kit.data.folders import find_files
from pcl_kit.errors import InputError
from pcl_kit.files import read_cloud
from pcl_kit.files.arrays import FORMAT_VERSION, read_npz
from pcl_kit.files.limits import about, blaming
from pcl_kit.output import atomic_path

_TYPES = {"xyz": "f4", "rgb": "u1", "labels": "i2", "instance": "i2"}
_TYPES |= dict.fromkeys(("classes", "room", "split"), "U")
_SCANS = (".ply", ".pcd", ".las", ".laz", ".e57")
_TALLEST = 200  # metres; anything taller is in another unit


@dataclass(frozen=True)
class Scene:
    """A room or one view of it: z up, in metres."""

    name: str
    room: str  # shared by rescans and frames, which must stay on one side of a split
    split: str  # "" if the source has none
    xyz: np.ndarray  # (n, 3)
    rgb: np.ndarray | None = None  # (n, 3), 0-255
    labels: np.ndarray | None = None  # (n,) indices into `classes`; -1 is not scored
    classes: Sequence[str] | None = None
    instance: np.ndarray | None = None  # (n,) objects from 1; 0 belongs to none
    note: str | None = None  # what the user should know about this conversion

    def write(self, folder: str | Path) -> None:
        if not len(self.xyz) or not np.isfinite(self.xyz).all():
            raise InputError("has no points, or points that are not finite")
        arrays: dict[str, Any] = {
            key: np.asarray(value, dtype)
            for key, dtype in _TYPES.items()
            if (value := getattr(self, key)) is not None
        }
        with atomic_path(Path(folder, f"{self.name}.npz").expanduser()) as path:
            np.savez_compressed(path, format_version=FORMAT_VERSION, **arrays)


def load_scenes(source: str | Path) -> dict[str, list[Scene]]:
    """The scene files in and below `source`, by the name of their folder, each with a split.

    PLY, PCD, LAS, LAZ and E57 files are unlabelled scenes, of the room of the same name.
    """
    source = Path(source).expanduser()
    if not source.exists():
        raise about(source, "no such file or folder")
    every = [path for path in find_files(source) if path.is_file()]
    paths = [path for path in every if path.suffix.lower() == ".npz" and _holds_scene(path)]
    if not (paths := paths + [path for path in every if path.suffix.lower() in _SCANS]):
        raise about(source, "no scene .npz here; data_scripts/ converts S3DIS and ScanNet")
    scenes: list[Scene] = []
    rooms: dict[str, str] = {}
    for path in paths:  # a scan that was converted must stay on its copy's side of the split
        scene = _read_scene(path)
        room = rooms.setdefault(scene.name, scene.room)
        scenes.append(scene if path.suffix.lower() == ".npz" else replace(scene, room=room))
    scenes = _with_splits(scenes)
    sets: dict[str, list[Scene]] = {}
    for path, scene in zip(paths, scenes, strict=True):
        within = path.parent.relative_to(source).as_posix() if source.is_dir() else "."
        sets.setdefault(path.resolve().parent.name if within == "." else within, []).append(scene)
    return sets


def _holds_scene(path: Path) -> bool:
    with blaming(path), zipfile.ZipFile(path) as archive:
        return "xyz.npy" in archive.namelist()


def _read_scene(path: Path) -> Scene:
    scan = {} if path.suffix.lower() == ".npz" else {"xyz": read_cloud(path, n_points=200_000)}
    with blaming(path):
        arrays = scan or read_npz(path, _TYPES)
        xyz = arrays["xyz"]
        if xyz.ndim != 2 or xyz.shape[1] != 3:
            raise InputError(f"xyz has shape {xyz.shape}, not (n, 3)")
        if not (finite := np.isfinite(xyz).all(1)).any():
            raise InputError("has no finite point")
        per_point: dict[str, Any] = {}
        for key in {"rgb", "labels", "instance"} & set(arrays):
            if arrays[key].size != len(xyz) * (3 if key == "rgb" else 1):
                raise InputError(f"{key} has shape {arrays[key].shape}, for {len(xyz)} points")
            values = arrays[key] if key == "rgb" else arrays[key].ravel().astype(np.int32)
            per_point[key] = values[finite]
        xyz = xyz[finite].astype(np.float64)
        xyz = (xyz - xyz.min(0)).astype(np.float32)
        if xyz[:, 2].max() > _TALLEST:
            raise InputError(f"is {xyz[:, 2].max():.0f} tall: scenes must be in metres")
        classes = arrays["classes"].astype(str).tolist() if "classes" in arrays else None
        if classes and "labels" in per_point and per_point["labels"].max() >= len(classes):
            raise InputError(f"has labels beyond its {len(classes)} classes")
        room, split = (
            arrays.get(key, np.array("")).astype(str).item() for key in ("room", "split")
        )
        return Scene(path.stem, room or path.stem, split, xyz, classes=classes, **per_point)


def _with_splits(scenes: Sequence[Scene]) -> list[Scene]:
    """Of the rooms that have no split, every fourth is a test room, within each list of classes."""
    unsplit: dict[tuple[str, ...], set[str]] = {}
    for scene in scenes:
        if not scene.split and scene.labels is not None:
            unsplit.setdefault(tuple(scene.classes or ()), set()).add(scene.room)
    held = {scene.room for scene in scenes if scene.split in ("val", "test")}
    for rooms in unsplit.values():
        shuffled = sorted(rooms, key=lambda room: hashlib.sha256(room.encode()).digest())
        held.update(shuffled[1::4])
    return [replace(s, split="test" if s.room in held else "train") for s in scenes]
