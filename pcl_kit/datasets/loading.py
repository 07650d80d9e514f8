"""Any source in, a collection of shapes out."""

from contextlib import nullcontext
from pathlib import Path

from pcl_kit.data.bundles import read_bundle
from pcl_kit.data.collection import Shapes
from pcl_kit.data.folders import id_of, joined, read_folder, single_shape
from pcl_kit.data.labels import label_by_folder, label_by_table
from pcl_kit.data.reading import read_files
from pcl_kit.datasets import open_published
from pcl_kit.errors import InputError
from pcl_kit.files.archives import unzipped
from pcl_kit.files.arrays import ARRAY_SUFFIXES
from pcl_kit.files.formats import SUFFIXES, check_n_points
from pcl_kit.files.limits import about, blaming, check_file


def load_shapes(
    source: str | Path,
    *,
    n_points: int = 2048,
    labels: str | Path | None = None,
    columns: int | None = None,
    up: str = "auto",
) -> Shapes:
    """The shapes of a folder or its zip, a published data set, a bundle or a single file.

    Clouds are centred, float32 and of at most `n_points` points, in the source's unit. What
    cannot be used is listed in `skipped`. `labels` is "folders" or a CSV file of id and label.
    `columns` is the number of float32 values per point in raw `.bin` files. Where glTF files are
    mixed with others, they are turned to the others' up axis, `up`.
    """
    check_n_points(n_points)
    source = Path(source).expanduser()
    table = None if labels is None or labels == "folders" else Path(labels).expanduser()
    if table:
        with blaming(table):
            check_file(table)  # before the long read

    if not source.exists():
        raise about(source, "no such file or folder")
    if source.is_dir() or source.suffix.lower() == ".zip":
        with nullcontext(source) if source.is_dir() else unzipped(source) as folder:
            if (shapes := open_published(folder, n_points)) is None:
                shapes = joined(read_folder(folder, n_points, columns, table, folder != source), up)
            elif shapes.renderings and folder != source:
                raise about(source, "unpack it first: its images are read during training")
            elif labels == "folders":
                labels = None  # a published layout knows better which folders are classes
    elif source.suffix.lower() in ARRAY_SUFFIXES:
        shapes = read_bundle(source, n_points)
    else:
        shapes = single_shape(
            read_files([source], n_points, columns)[0], id_of(source, source.parent)
        )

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
