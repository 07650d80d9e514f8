"""ShapeNetPart (Yi et al. 2016): both text releases and the HDF5 one."""

import json
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from pcl_kit.data.collection import Shapes
from pcl_kit.data.published.shapenetpart import CLASSES, PARTS
from pcl_kit.datasets import records
from pcl_kit.datasets.layout import Layout, subfolders, words
from pcl_kit.datasets.records import Record
from pcl_kit.datasets.sources import STANFORD, Download
from pcl_kit.datasets.synsets import SYNSET, name_of
from pcl_kit.files.limits import blaming, reason
from pcl_kit.progress import progress

TEXT_RELEASE = "shapenetcore_partanno_segmentation_benchmark_v0"
DOWNLOADS = {
    "text": Download(f"{STANFORD}/{TEXT_RELEASE}_normal.zip"),
    "hdf5": Download(f"{STANFORD}/shapenet_part_seg_hdf5_data.zip"),
}


def layouts() -> list[Layout]:
    lists = r"synsetoffset2category\.txt|train_test_split/.*\.json"
    return [
        Layout(
            "ShapeNetPart (text)",
            f"{SYNSET}/*.txt",
            partial(read_text, load_table),
            is_text_release,
            companions=lists,
        ),
        Layout(
            "ShapeNetPart (pts and seg)",
            f"{SYNSET}/points/*.pts",
            partial(read_text, load_pair),
            is_text_release,
            companions=rf"{lists}|.*\.(seg|png)",
        ),
        Layout(
            "ShapeNetPart (HDF5)",
            "ply_data_*.h5",
            read_hdf5,
            is_hdf5_release,
            companions=r".*\.json|(all_object_categories|.*_file_list)\.txt",
        ),
    ]


def is_text_release(home: Path) -> bool:
    is_marked = home.name.startswith(TEXT_RELEASE) or (home / "synsetoffset2category.txt").exists()
    return is_marked and set(map(name_of, subfolders(home) - {"train_test_split"})) <= set(CLASSES)


def is_hdf5_release(home: Path) -> bool:
    listed = [name_of(synset) for synset in words(home / "all_object_categories.txt")[1::2]]
    return listed == CLASSES or home.name == "shapenet_part_seg_hdf5_data"


def load_table(path: Path, category: str) -> tuple[np.ndarray, np.ndarray]:
    """Rows of x y z nx ny nz part."""
    table = np.loadtxt(path, usecols=(0, 1, 2, 6), ndmin=2)
    return table[:, :3], table[:, 3]


def load_pair(path: Path, category: str) -> tuple[np.ndarray, np.ndarray]:
    """Rows of x y z, and in a second file parts that start at 1 in each class."""
    parts = np.loadtxt(path.parents[1] / "points_label" / f"{path.stem}.seg", ndmin=1)
    return np.loadtxt(path, ndmin=2), parts - 1 + min(PARTS.get(category, [0]))


def with_parts(record: Record, cloud: np.ndarray, parts: np.ndarray, n_points: int) -> Record:
    if record.category in PARTS and not np.isin(parts, PARTS[record.category]).all():
        return replace(record, problem=f"has part labels that no {record.category} has")
    return records.with_points(record, cloud, parts, n_points)


def read_splits(home: Path) -> dict[str, str]:
    splits: dict[str, str] = {}
    for split in ("train", "val", "test"):
        path = home / "train_test_split" / f"shuffled_{split}_file_list.json"
        with blaming(path):
            entries = json.loads(path.read_bytes()) if path.exists() else []
            splits |= {entry.removeprefix("shape_data/"): split for entry in entries}
    return splits


def read_text(
    load: Callable[[Path, str], tuple[np.ndarray, np.ndarray]],
    home: Path,
    files: list[Path],
    n_points: int,
) -> Shapes:
    splits = read_splits(home)

    def shape(path: Path) -> Record:
        synset = path.relative_to(home).parts[0]
        record = records.with_split(Record(f"{synset}/{path.stem}", name_of(synset)), splits)
        try:
            with warnings.catch_warnings(action="ignore"):  # an empty file is reported as skipped
                return with_parts(record, *load(path, record.category), n_points)
        except (OSError, ValueError) as error:
            return replace(record, problem=reason(error))

    return records.collect(map(shape, progress(files, "Reading")), CLASSES, up="y")


def read_hdf5(home: Path, files: list[Path], n_points: int) -> Shapes:
    def shape(record: Record, cloud: np.ndarray, label: np.ndarray, parts: np.ndarray) -> Record:
        return with_parts(records.labelled(record, label, CLASSES), cloud, parts, n_points)

    shapes = records.from_hdf5(files, ("data", "label", "pid"), shape, home)
    return records.collect(shapes, CLASSES, up="y")
