"""From a data set's files to `Shapes`: one record per shape, thinned, turned and collected."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pcl_kit.data.collection import Shapes
from pcl_kit.data.reading import read_files
from pcl_kit.data.thinning import prepare_cloud
from pcl_kit.errors import InputError
from pcl_kit.files.arrays import read_hdf5
from pcl_kit.files.limits import blaming, cause_of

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


def with_split(record: Record, splits: Mapping[str, str]) -> Record:
    """The record with its official split. Without any split lists it stays as it is."""
    if splits and record.id not in splits:
        return replace(record, problem="not in the data set's split lists")
    return replace(record, split=splits.get(record.id))


def with_points(
    record: Record, cloud: np.ndarray, parts: np.ndarray | None, n_points: int
) -> Record:
    """The record with at most `n_points` of an (n, 3) cloud, centred, and their (n,) parts."""
    if cloud.ndim != 2 or cloud.shape[1] != 3:
        return replace(record, problem=f"expected (n, 3) points, found {cloud.shape}")
    if parts is not None and parts.shape != (len(cloud),):
        return replace(record, problem=f"{len(cloud)} points but {parts.size} part labels")
    try:
        cloud, rows = prepare_cloud(cloud, n_points)
    except InputError as error:
        return replace(record, problem=str(error))
    return replace(record, cloud=cloud, parts=None if parts is None else parts[rows].astype("i2"))


def from_files(records: Mapping[Path, Record], n_points: int) -> Iterator[Record]:
    """Each record with the cloud in its file."""
    for path, cloud in zip(records, read_files(list(records), n_points), strict=True):
        if isinstance(cloud, InputError):
            yield replace(records[path], problem=cause_of(cloud, path))
        else:
            yield replace(records[path], cloud=cloud)


def from_hdf5(
    files: Iterable[Path], keys: Sequence[str], record: Callable[..., Record], home: Path
) -> Iterator[Record]:
    """`record(Record(id, split), *values)` for each row of `keys`; names give the split."""
    for path in files:
        name = path.relative_to(home).as_posix()
        split = next((split for split in ("train", "val", "test") if split in path.name), None)
        try:
            with blaming(path):
                rows = enumerate(zip(*read_hdf5(path, keys).values(), strict=True))
                found = [record(Record(f"{name[:-3]}/{i}", split=split), *row) for i, row in rows]
        except InputError as error:
            found = [Record(name, problem=cause_of(error, path))]
        yield from found


def labelled(record: Record, label: np.ndarray, classes: Sequence[str]) -> Record:
    """The record with the class behind an HDF5 label of shape () or (1,)."""
    number = int(label.item())
    return replace(record, category=dict(enumerate(classes)).get(number, f"number {number}"))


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
