"""The published data sets, read in the layouts in which they are distributed."""

from dataclasses import replace
from pathlib import Path

from pcl_kit.data.collection import Shapes
from pcl_kit.datasets import modelnet, partnet, scanobjectnn, shapenet, yi2016
from pcl_kit.datasets.layout import is_clutter

DATA_SETS = (modelnet, shapenet, scanobjectnn, yi2016, partnet)


def open_published(folder: Path, n_points: int) -> Shapes | None:
    """The shapes of the published data set in `folder`, or None if it is any other folder.

    The data set may be wrapped in folders that hold nothing else, as archives unpack.
    Files that are no part of it are listed in `skipped`.
    """
    folder = folder.resolve()
    for layout in (layout for data_set in DATA_SETS for layout in data_set.layouts()):
        if (home := layout.find(folder)) and layout.is_genuine(home):
            shapes = layout.open(home, n_points)
            return replace(shapes, skipped=shapes.skipped + layout.strays(folder, home))
    entries = [entry for entry in folder.iterdir() if not is_clutter(entry.name)]
    if len(entries) == 1 and entries[0].is_dir() and entries[0].resolve().parent == folder:
        return open_published(entries[0], n_points)
    return None
