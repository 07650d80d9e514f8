"""A folder of files as a collection of shapes."""

import os
from pathlib import Path

from pcl_kit.data.bundles import read_bundle
from pcl_kit.data.collection import Shapes
from pcl_kit.data.labels import with_class_names
from pcl_kit.errors import InputError
from pcl_kit.files.arrays import ARRAY_SUFFIXES
from pcl_kit.files.limits import cause_of
from pcl_kit.files.parallel import read_files

OUTPUT_FILES = {"assignments.csv", "report.html"}  # a folder with both holds earlier results


def id_of(path: Path, folder: Path) -> str:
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


def read_folder(folder: Path, n_points: int, columns: int | None, table: Path | None) -> Shapes:
    paths = _find_files(folder)
    if table:
        paths = [p for p in paths if p.name != table.name or p.resolve() != table.resolve()]
    singles = [path for path in paths if path.suffix.lower() not in ARRAY_SUFFIXES]
    clouds = dict(zip(singles, read_files(singles, n_points, columns), strict=True))
    pieces = []
    for path in paths:
        name, cloud = id_of(path, folder), clouds.get(path)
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
