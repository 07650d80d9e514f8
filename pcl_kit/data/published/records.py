"""From a data set's files to `Shapes`: one record per shape, thinned, turned and collected."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pcl_kit.data.shapes import Shapes
from pcl_kit.errors import InputError

Y_UP_TO_Z_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]], np.float32)  # (x, y, z) -> (x, -z, y)


@dataclass(frozen=True)
class Record:
    """A shape, or with `problem` the reason why there is none."""

    id: str
    category: str = ""
    split: str | None = None
    cloud: np.ndarray | None = None  # (n, 3)
    parts: np.ndarray | None = None  # (n,)
    renderings: list[Path] | None = None
    problem: str | None = None


def one_line(error: Exception) -> str:
    return " ".join(str(error).split())


def thinned(size: int, n_points: int) -> np.ndarray:
    """Positions of at most `n_points` out of `size`: random, in order, the same on every run."""
    return np.sort(np.random.default_rng(0).permutation(size)[:n_points])


def with_split(record: Record, splits: Mapping[str, str]) -> Record:
    """The record with its official split. Without any split lists it stays as it is."""
    if splits and record.id not in splits:
        return replace(record, problem="not in the data set's split lists")
    return replace(record, split=splits.get(record.id))


def with_points(
    record: Record, cloud: np.ndarray, parts: np.ndarray | None, n_points: int
) -> Record:
    """The record with at most `n_points` of an (n, 3) cloud, centred, and their (n,) parts."""
    if cloud.ndim != 2 or cloud.shape[1] != 3 or not len(cloud):
        return replace(record, problem=f"expected (n, 3) points, found {cloud.shape}")
    if parts is not None and parts.shape != (len(cloud),):
        return replace(record, problem=f"{len(cloud)} points but {parts.size} part labels")
    rows = thinned(len(cloud), n_points)
    cloud = cloud[rows]
    if not np.isfinite(cloud).all() or not np.ptp(cloud, axis=0).any():
        return replace(record, problem="the points are not finite, or all the same")
    parts = None if parts is None else parts[rows].astype(np.int16)
    return replace(record, cloud=(cloud - cloud.mean(0)).astype(np.float32), parts=parts)


def from_files(records: Mapping[Path, Record], n_points: int) -> Iterator[Record]:
    """Each record with the cloud in its file."""
    from pcl_kit.data.collection import read_files  # which imports this package

    for record, cloud in zip(records.values(), read_files(list(records), n_points), strict=True):
        if isinstance(cloud, InputError):
            yield replace(record, problem=str(cloud))
        else:
            yield replace(record, cloud=cloud)


def from_hdf5(
    path: Path, keys: Sequence[str], record: Callable[..., Record], id_prefix: str = ""
) -> list[Record]:
    """`record(Record(id, split), *values)` for each row of `keys`; the name gives the split."""
    import h5py

    name = id_prefix + path.stem
    split = next((split for split in ("train", "val", "test") if split in path.name), None)
    try:
        with h5py.File(path, "r") as file:
            rows = enumerate(zip(*(file[key] for key in keys), strict=True))
            return [record(Record(f"{name}/{row}", split=split), *values) for row, values in rows]
    except (OSError, KeyError, TypeError, ValueError) as error:
        return [Record(id_prefix + path.name, problem=one_line(error))]


def category_of(label: np.ndarray, classes: Sequence[str]) -> str:
    """The name behind an HDF5 label of shape () or (1,)."""
    number = int(label.item())
    return classes[number] if 0 <= number < len(classes) else f"number {number}"


def collect(records: Iterable[Record], classes: Sequence[str], up: str) -> Shapes:
    """Shapes labelled in the order of `classes`. `up` is the source's; "y" is turned to "z"."""
    kept, clouds, skipped = [], [], []
    for record in records:
        if record.problem or record.cloud is None:
            skipped.append((record.id, str(record.problem)))
        elif record.category not in classes:
            skipped.append((record.id, f"the data set has no class {record.category}"))
        else:
            kept.append(record)
            clouds.append(record.cloud @ Y_UP_TO_Z_UP if up == "y" else record.cloud)
    return Shapes(
        clouds=clouds,
        ids=[record.id for record in kept],
        labels=np.array([classes.index(record.category) for record in kept], np.int64),
        classes=list(classes),
        split=[record.split for record in kept if record.split] or None,
        parts=[record.parts for record in kept if record.parts is not None] or None,
        renderings=[record.renderings for record in kept if record.renderings is not None] or None,
        up="z" if up == "y" else up,
        skipped=skipped,
    )
