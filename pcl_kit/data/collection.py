"""A folder, file or bundle in, a collection of shapes out."""

import os
from pathlib import Path

from pcl_kit.data.bundles import read_bundle
from pcl_kit.data.labels import label_by_folder, label_by_table, with_class_names
from pcl_kit.data.readers.arrays import ARRAY_SUFFIXES
from pcl_kit.data.readers.formats import SUFFIXES, check_n_points
from pcl_kit.data.readers.limits import about, blaming, cause_of, check_file
from pcl_kit.data.readers.parallel import read_files
from pcl_kit.data.shapes import Shapes
from pcl_kit.errors import InputError

__all__ = ["load_shapes", "read_files"]

OUTPUT_FILES = {"assignments.csv", "report.html"}  # a folder with both holds earlier results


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
        from pcl_kit.data.published import open_published

        shapes = open_published(source, n_points)
        if shapes is None:
            shapes = _read_folder(source, n_points, columns, table)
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
        shapes = Shapes([cloud], [_id_of(source, source.parent)])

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


def _id_of(path: Path, folder: Path) -> str:
    """The relative path, with any bytes that are not text spelled out."""
    return os.fsencode(path.relative_to(folder).as_posix()).decode(errors="backslashreplace")


def _find_files(folder: Path, ancestors: tuple[Path, ...] = ()) -> list[Path]:
    """Visible files in sorted order. A subfolder that cannot be searched stands for itself."""
    try:
        entries = sorted(folder.iterdir())
        if ancestors and {entry.name for entry in entries} >= OUTPUT_FILES:
            return []
        ancestors = (*ancestors, folder.resolve())
        files = []
        for entry in entries:
            if entry.name.startswith(".") or entry.name == "__MACOSX":
                continue
            if not entry.is_dir():
                files.append(entry)
            elif entry.resolve() not in ancestors:  # links are followed, but not in circles
                files += _find_files(entry, ancestors)
    except OSError:
        return [folder]
    return files


def _read_folder(folder: Path, n_points: int, columns: int | None, table: Path | None) -> Shapes:
    paths = _find_files(folder)
    if table:
        paths = [p for p in paths if p.name != table.name or p.resolve() != table.resolve()]
    singles = [path for path in paths if path.suffix.lower() not in ARRAY_SUFFIXES]
    clouds = dict(zip(singles, read_files(singles, n_points, columns), strict=True))
    pieces = []
    for path in paths:
        name, cloud = _id_of(path, folder), clouds.get(path)
        try:
            if isinstance(cloud, InputError):
                raise cloud
            piece = read_bundle(path, n_points, name) if cloud is None else Shapes([cloud], [name])
        except InputError as error:
            piece = Shapes([], [], skipped=[(name, cause_of(error, path))])
        pieces.append(piece)
    return _joined(pieces)


def _joined(pieces: list[Shapes]) -> Shapes:
    """One collection. Splits, parts and the up axis are kept if every piece has them."""
    skipped = [item for piece in pieces for item in piece.skipped]
    pieces = [piece for piece in pieces if len(piece)]
    ids = [name for piece in pieces for name in piece.ids]
    split = [name for piece in pieces for name in piece.split or ()]
    parts = [labels for piece in pieces for labels in piece.parts or ()]
    ups = {piece.up for piece in pieces}
    shapes = Shapes(
        [cloud for piece in pieces for cloud in piece.clouds],
        ids,
        split=split if len(split) == len(ids) else None,
        parts=parts if len(parts) == len(ids) else None,
        up=ups.pop() if len(ups) == 1 else "auto",
        skipped=skipped,
    )
    names = [
        piece.classes[label] if label >= 0 else None
        for piece in pieces
        for label in ([-1] * len(piece) if piece.labels is None else piece.labels)
    ]
    return with_class_names(shapes, names) if any(names) else shapes
