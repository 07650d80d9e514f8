"""Any source in, a collection of shapes out."""

from pathlib import Path

from pcl_kit.data.bundles import read_bundle
from pcl_kit.data.collection import Shapes
from pcl_kit.data.folders import id_of, read_folder
from pcl_kit.data.labels import label_by_folder, label_by_table
from pcl_kit.datasets import open_published
from pcl_kit.errors import InputError
from pcl_kit.files.arrays import ARRAY_SUFFIXES
from pcl_kit.files.formats import SUFFIXES, check_n_points
from pcl_kit.files.limits import about, blaming, check_file
from pcl_kit.files.parallel import read_files


def load_shapes(
    source: str | Path,
    *,
    n_points: int = 2048,
    labels: str | Path | None = None,
    columns: int | None = None,
) -> Shapes:
    """The shapes of a folder, a published data set, a bundle or a single file.

    Clouds are centred, float32 and of at most `n_points` points, in the source's unit. What
    cannot be used is listed in `skipped`. `labels` is "folders" or a CSV file of id and label.
    `columns` is the number of float32 values per point in raw `.bin` files.
    """
    check_n_points(n_points)
    source = Path(source).expanduser()
    table = None if labels is None or labels == "folders" else Path(labels).expanduser()
    if table:
        with blaming(table):
            check_file(table)  # before the long read

    if source.is_dir():
        shapes = open_published(source, n_points)
        if shapes is None:
            shapes = read_folder(source, n_points, columns, table)
        elif labels == "folders" and shapes.labels is not None:
            labels = None  # a published layout knows better which folders are classes
    elif not source.exists():
        raise about(source, "no such file or folder")
    elif source.suffix.lower() in ARRAY_SUFFIXES:
        shapes = read_bundle(source, n_points)
    else:
        (cloud,) = read_files([source], n_points, columns)
        if isinstance(cloud, InputError):
            raise cloud
        shapes = Shapes([cloud], [id_of(source, source.parent)])

    with blaming(source):
        _check_not_empty(shapes)
        if labels == "folders":
            return label_by_folder(shapes)
    return label_by_table(shapes, table) if table else shapes


def _check_not_empty(shapes: Shapes) -> None:
    if len(shapes):
        return
    if not shapes.skipped:
        raise InputError("the folder holds no files")
    name, reason = min(shapes.skipped, key=lambda item: not item[0].lower().endswith(SUFFIXES))
    raise InputError(f"no usable shape ({len(shapes.skipped):,} skipped); {name}: {reason}")
