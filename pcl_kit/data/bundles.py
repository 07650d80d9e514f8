"""Many shapes in one NPZ, HDF5 or NPY file."""

from pathlib import Path
from typing import Any

import numpy as np

from pcl_kit.data.collection import Shapes
from pcl_kit.data.thinning import prepare_cloud
from pcl_kit.errors import InputError
from pcl_kit.files.arrays import FORMAT_VERSION, read_arrays
from pcl_kit.files.limits import MAX_BUNDLE_SHAPES, blaming, check_count, check_file
from pcl_kit.output import atomic_path


def read_bundle(path: Path, n_points: int, name: str | None = None) -> Shapes:
    """The shapes of a bundle. Given a `name`, ids are `name#row` instead of the bundle's own."""
    with blaming(path):
        check_file(path)
        arrays = read_arrays(path)
        points = arrays["points"]
        up = _strings(arrays["up"])[0] if "up" in arrays else "auto"
        if points.ndim == 2:  # one cloud, whose labels, if any, are of points and not of shapes
            return Shapes([prepare_cloud(points, n_points)[0]], [name or path.name], up=up)
        check_count(len(points), "shapes", MAX_BUNDLE_SHAPES)
        _check_lengths(arrays)
        if name is None and "ids" in arrays:
            ids = _made_unique(_strings(arrays["ids"]))
        else:
            ids = [f"{name or path.name}#{row}" for row in range(len(points))]

        usable, clouds, parts, skipped = [], [], [], []
        for row, raw in enumerate(points):
            try:
                cloud, kept = prepare_cloud(raw, n_points)
            except InputError as error:
                skipped.append((ids[row], str(error)))
                continue
            usable.append(row)
            clouds.append(cloud)
            if "parts" in arrays:
                parts.append(arrays["parts"][row].ravel()[kept])
        labels, classes = _labels_and_classes(arrays)
        return Shapes(
            clouds,
            [ids[row] for row in usable],
            labels=None if labels is None else labels[usable],
            classes=classes,
            split=_strings(arrays["split"].ravel()[usable]) if "split" in arrays else None,
            parts=parts or None,
            up=up,
            skipped=skipped,
        )


def write_bundle(shapes: Shapes, path: str | Path) -> None:
    """Save as NPZ. Clouds shorter than the longest repeat their points, and their parts."""
    if not len(shapes):
        raise InputError(f"{path}: there are no shapes to write")
    longest = max(len(cloud) for cloud in shapes.clouds)

    def padded(per_shape: list[np.ndarray]) -> np.ndarray:
        return np.stack([values[np.arange(longest) % len(values)] for values in per_shape])

    arrays: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "points": padded(shapes.clouds).astype(np.float32, copy=False),
        "ids": shapes.ids,
        "up": shapes.up,
        "labels": shapes.labels,
        "classes": shapes.classes or None,
        "split": shapes.split,
        "parts": None if shapes.parts is None else padded(shapes.parts),
    }
    with atomic_path(Path(path).expanduser()) as scratch, scratch.open("wb") as file:
        np.savez(file, **{key: value for key, value in arrays.items() if value is not None})


def _strings(array: np.ndarray) -> list[str]:
    return [v.decode() if isinstance(v, bytes) else str(v) for v in array.ravel().tolist()]


def _made_unique(ids: list[str]) -> list[str]:
    """The ids, or `id#row` for all of them if any occurs twice."""
    if len(set(ids)) == len(ids):
        return ids
    return [f"{name}#{row}" for row, name in enumerate(ids)]


def _check_lengths(arrays: dict[str, np.ndarray]) -> None:
    n_shapes, n_points, _ = arrays["points"].shape
    per_shape = (n_shapes,)
    shapes = {"labels": per_shape, "ids": per_shape, "split": per_shape}
    for key, shape in (shapes | {"parts": (n_shapes, n_points)}).items():
        if key in arrays and arrays[key].shape not in (shape, (*shape, 1)):
            raise InputError(f"wrong array shape {arrays[key].shape} of '{key}': expected {shape}")


def _labels_and_classes(arrays: dict[str, np.ndarray]) -> tuple[np.ndarray | None, list[str]]:
    """(N,) indices and class names, from labels that are indices, other numbers or names."""
    if "labels" not in arrays:
        return None, []
    labels = arrays["labels"].ravel()
    if labels.dtype.kind in "SU":
        names, indices = np.unique(labels, return_inverse=True)
        return indices, _strings(names)
    if not (np.isfinite(labels) & (labels == labels.astype(np.int64))).all():
        raise InputError("its labels are neither whole numbers nor names")
    labels = np.maximum(labels.astype(np.int64), -1)
    if "classes" not in arrays:
        values = np.unique(labels[labels >= 0])
        return np.where(labels < 0, -1, np.searchsorted(values, labels)), _strings(values)
    classes = _strings(arrays["classes"])
    if labels.max() >= len(classes):
        raise InputError(f"has label {labels.max()} but only {len(classes)} classes")
    return labels, classes
