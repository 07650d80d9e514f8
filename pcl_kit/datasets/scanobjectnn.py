"""ScanObjectNN's main split, in any of its variants."""

from pathlib import Path

import numpy as np

from pcl_kit.data.collection import Shapes
from pcl_kit.datasets import records
from pcl_kit.datasets.layout import Layout
from pcl_kit.datasets.records import Record
from pcl_kit.datasets.sources import Gate
from pcl_kit.errors import InputError

GATE = Gate("ScanObjectNN", "accept its terms at https://forms.gle/ZZRnnmaUdwfRucoy7")
CLASSES = str.split(
    "bag bin box cabinet chair desk display door shelf table bed pillow sink sofa toilet"
)
VARIANTS = {  # name: (folder, end of the file names); the first one present is the default
    "PB_T50_RS": ("main_split", "_augmentedrot_scale75"),
    "OBJ_BG": ("main_split", ""),
    "OBJ_ONLY": ("main_split_nobg", ""),
    "PB_T25": ("main_split", "_augmented25_norot"),
    "PB_T25_R": ("main_split", "_augmented25rot"),
    "PB_T50_R": ("main_split", "_augmentedrot"),
}


def layouts(variant: str | None = None) -> list[Layout]:
    """One layout per variant, and CrossPoint's renamed copy; or only that of `variant`."""
    named = {
        name: Layout(
            f"ScanObjectNN {name}",
            f"t[re]*_objectdataset{ending}.h5",
            read,
            lambda home: True,  # no other data has these folder and file names
            home_name=folder,
        )
        for name, (folder, ending) in VARIANTS.items()
    }
    if variant is not None:
        if variant not in named:
            raise InputError(f"no variant {variant}: choose from {', '.join(named)}")
        return [named[variant]]
    renamed = Layout(
        "CrossPoint's ScanObjectNN",
        "t[re]*[nt].h5",
        read,
        lambda home: home.parent.name.lower() == "scanobjectnn",
        home_name="main_split",
    )
    return [*named.values(), renamed]


def read(home: Path, files: list[Path], n_points: int) -> Shapes:
    def shape(record: Record, cloud: np.ndarray, label: np.ndarray) -> Record:
        return records.with_points(records.labelled(record, label, CLASSES), cloud, None, n_points)

    return records.collect(records.from_hdf5(files, ("data", "label"), shape, home), CLASSES, "y")
