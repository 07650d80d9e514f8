"""PartNet's semantic segmentation release. Parts are numbered per class, and 0 is unlabelled."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from pcl_kit.data.collection import Shapes
from pcl_kit.datasets import records
from pcl_kit.datasets.layout import Layout, subfolders
from pcl_kit.datasets.records import Record
from pcl_kit.datasets.sources import Gate
from pcl_kit.errors import InputError

GATE = Gate("PartNet", "sign in at https://www.shapenet.org/download/parts for sem_seg_h5.zip")
CLASSES = str.split(
    "Bag Bed Bottle Bowl Chair Clock Dishwasher Display Door Earphone Faucet Hat Keyboard Knife "
    "Lamp Laptop Microwave Mug Refrigerator Scissors StorageFurniture Table TrashCan Vase"
)
TASKS = {f"{name}-{level}" for name in CLASSES for level in (1, 2, 3)}


def layouts(category: str | None = None, level: int | None = None) -> list[Layout]:
    """The whole release, or one `<Category>-<level>` folder of it."""
    chosen = partial(read, category, level)
    companions = r".*_files\.txt|.*\.json"
    marks: dict[str, Callable[[Path], bool]] = {
        "*-[123]/": lambda home: subfolders(home) <= TASKS and any(home.glob("*/*_files.txt")),
        "": lambda home: home.name in TASKS and any(home.glob("*_files.txt")),
    }
    return [Layout("PartNet", f"{at}*-[0-9]*.h5", chosen, marks[at], companions) for at in marks]


def read(
    category: str | None, level: int | None, home: Path, files: list[Path], n_points: int
) -> Shapes:
    """Each class comes at one level, the finest unless `level` is given: all levels hold the
    same shapes."""
    folders = {}
    for task in sorted({path.parent.name for path in files} & TASKS):
        name, its_level = task.split("-")
        if (category or name).lower() == name.lower() and level in (None, int(its_level)):
            folders[name] = task
    if not folders:
        raise InputError(f"{home}: no folder {category or '<Category>'}-{level or '<level>'}")

    def shape(record: Record, cloud: np.ndarray, size: np.ndarray, parts: np.ndarray) -> Record:
        record = replace(record, category=record.id.partition("-")[0])
        return records.with_points(record, cloud[: size.item()], parts[: size.item()], n_points)

    files = [path for path in files if path.parent.name in folders.values()]
    shapes = records.from_hdf5(files, ("data", "data_num", "label_seg"), shape, files[0].parents[1])
    return records.collect(shapes, list(folders), up="y")
