"""ModelNet40 and ModelNet10: the OFF meshes, the HDF5 release and the resampled text release."""

from functools import partial
from pathlib import Path

import numpy as np

from pcl_kit.data.collection import Shapes
from pcl_kit.datasets import records
from pcl_kit.datasets.layout import Layout, subfolders, words
from pcl_kit.datasets.records import Record
from pcl_kit.datasets.sources import STANFORD, Download

FORTY = str.split(
    "airplane bathtub bed bench bookshelf bottle bowl car chair cone cup curtain desk door dresser "
    "flower_pot glass_box guitar keyboard lamp laptop mantel monitor night_stand person piano "
    "plant radio range_hood sink sofa stairs stool table tent toilet tv_stand vase wardrobe xbox"
)
TEN = str.split("bathtub bed chair desk dresser monitor night_stand sofa table toilet")
NUMBER = "_" + "[0-9]" * 4

DOWNLOADS = {
    "off": Download(
        "http://modelnet.cs.princeton.edu/ModelNet40.zip",
        "42dc3e656932e387f554e25a4eb2cc0e1a1bd3ab54606e2a9eae444c60e536ac",
    ),
    "off10": Download(
        "https://3dvision.princeton.edu/projects/2014/3DShapeNets/ModelNet10.zip",
        "9d8679435fc07d1d26f13009878db164a7aa8ea5e7ea3c8880e42794b7307d51",
    ),
    "hdf5": Download(
        f"{STANFORD}/modelnet40_ply_hdf5_2048.zip",
        "07670e237db72ece0f723b9abb571534c9ad655a6456b389646587dc72bb8bae",
    ),
    "resampled": Download(f"{STANFORD}/modelnet40_normal_resampled.zip"),
}


def layouts(ten: bool = False) -> list[Layout]:
    """The three releases. With `ten`, only ModelNet10's classes are read."""
    left_out = set(FORTY) - set(TEN) if ten else set()
    return [
        Layout(
            "ModelNet (OFF)",
            f"*/t[re]*/*{NUMBER}.off",
            partial(read_meshes, left_out),
            has_modelnet_meshes,
        ),
        Layout(
            "ModelNet (HDF5)",
            "ply_data_t[re]*.h5",
            partial(read_hdf5, left_out),
            lambda home: words(home / "shape_names.txt") == FORTY,
            companions=r"(shape_names|train_files|test_files)\.txt|ply_data_.*\.json",
        ),
        Layout(
            "ModelNet (resampled)",
            f"*/*{NUMBER}.txt",
            partial(read_resampled, left_out),
            is_resampled_release,
            companions=r"(modelnet[14]0_(train|test|shape_names)|filelist)\.txt",
        ),
    ]


def has_modelnet_meshes(home: Path) -> bool:
    """Every folder is a ModelNet class, split in two, with meshes named after the class."""
    return all(
        name in FORTY
        and subfolders(home / name) <= {"train", "test"}
        and any((home / name).glob(f"*/{name}{NUMBER}.off"))
        for name in subfolders(home)
    )


def is_resampled_release(home: Path) -> bool:
    is_named = home.name == "modelnet40_normal_resampled"
    is_listed = words(home / "modelnet40_shape_names.txt") == FORTY
    return (is_named or is_listed) and subfolders(home) <= set(FORTY)


def classes_without(left_out: set[str]) -> list[str]:
    return [name for name in FORTY if name not in left_out]


def read_meshes(left_out: set[str], home: Path, files: list[Path], n_points: int) -> Shapes:
    meshes = {}
    for path in files:
        category, split = path.relative_to(home).parts[:2]
        if category not in left_out:
            meshes[path] = Record(f"{category}/{split}/{path.stem}", category, split)
    classes = TEN if subfolders(home) == set(TEN) else classes_without(left_out)
    return records.collect(records.from_files(meshes, n_points), classes, up="z")


def read_hdf5(left_out: set[str], home: Path, files: list[Path], n_points: int) -> Shapes:
    def shape(record: Record, cloud: np.ndarray, label: np.ndarray) -> Record:
        record = records.labelled(record, label, FORTY)
        return records.with_points(record, cloud[:n_points], None, n_points)  # the usual protocol

    shapes = records.from_hdf5(files, ("data", "label"), shape, home)
    wanted = (record for record in shapes if record.category not in left_out)
    return records.collect(wanted, classes_without(left_out), up="y")


def read_resampled(left_out: set[str], home: Path, files: list[Path], n_points: int) -> Shapes:
    splits = {
        f"{name.rpartition('_')[0]}/{name}": split
        for split in ("train", "test")
        for name in words(home / f"modelnet40_{split}.txt")
    }
    clouds = {
        path: records.with_split(Record(f"{category}/{path.stem}", category), splits)
        for path in files
        if (category := path.parent.name) not in left_out
    }
    return records.collect(records.from_files(clouds, n_points), classes_without(left_out), up="y")
