"""A folder of files as a collection of shapes."""

import os
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pcl_kit.data.bundles import read_bundle
from pcl_kit.data.collection import Shapes
from pcl_kit.data.labels import with_class_names
from pcl_kit.data.reading import Result, read_files
from pcl_kit.errors import InputError
from pcl_kit.files.archives import is_hidden, unzipped
from pcl_kit.files.arrays import ARRAY_SUFFIXES
from pcl_kit.files.assemblies import buffer_files
from pcl_kit.files.formats import Y_UP
from pcl_kit.files.limits import blaming, cause_of

RESULT_FILES = ("assignments.csv", "report.html", "skipped.csv")  # what `cluster` writes
STORED_FILES = (
    "features.npz",
    *(
        f"{kind}/{name}"
        for kind in ("model", "catalogue")
        for name in (f"{kind}.json", "weights.safetensors")
    ),
)


def id_of(path: Path, folder: Path) -> str:
    """The relative path, with any bytes that are not text spelled out."""
    return os.fsencode(path.relative_to(folder).as_posix()).decode(errors="backslashreplace")


def find_files(folder: Path) -> list[Path]:
    """Visible files in sorted order. One that links lead to as well comes once, by its own name.

    A subfolder that cannot be searched stands for itself.
    """
    links: list[Path] = []
    files, seen, plain = [], set(), [folder]
    while plain or links:
        path = plain.pop() if plain else links.pop(0)
        try:
            if (real := os.path.realpath(path)) in seen:
                continue
            seen.add(real)
            if not path.is_dir():
                files.append(path)
                continue
            for entry in sorted(path.iterdir()):
                if not is_hidden(entry.name):
                    (links if entry.is_symlink() else plain).append(entry)
        except OSError:
            files.append(path)
    return sorted(files)


def read_folder(
    folder: Path, n_points: int, columns: int | None, table: Path | None, zipped: bool = False
) -> list[Shapes]:
    """What each file holds, apart from the labels `table`. `joined` makes one collection of it."""
    paths = _without_companions(find_files(folder), table)
    singles = [path for path in paths if path.suffix.lower() not in (*ARRAY_SUFFIXES, ".zip")]
    clouds = dict(zip(singles, read_files(singles, n_points, columns), strict=True))
    pieces = []
    for path in paths:
        name = id_of(path, folder)
        try:
            if path in clouds:
                pieces.append(single_shape(clouds[path], name))
            elif path.suffix.lower() in ARRAY_SUFFIXES:
                pieces.append(read_bundle(path, n_points, name))
            elif zipped:
                raise InputError("a zip within a zip: unpack it first")
            else:
                pieces += _read_zip(path, name, n_points, columns)
        except InputError as error:
            pieces.append(Shapes([], [], skipped=[(name, cause_of(error, path))]))
    return pieces


def single_shape(cloud: Result, name: str) -> Shapes:
    if isinstance(cloud, InputError):
        raise cloud
    return Shapes([cloud], [name], up="y" if name.lower().endswith(Y_UP) else "auto")


def _without_companions(paths: list[Path], table: Path | None) -> list[Path]:
    """Leave out the labels, the buffers of .gltf files, and earlier results."""
    others, present = set(), set(paths)
    for path in paths:
        if path.name == RESULT_FILES[0] and path.with_name(RESULT_FILES[1]) in present:
            others |= {path.parent / name for name in (*RESULT_FILES, *STORED_FILES)}
        elif table and path.name == table.name and path.resolve() == table.resolve():
            others.add(path)
        elif path.suffix.lower() == ".gltf":
            with suppress(InputError), blaming(path):  # reading it will say what is wrong
                others |= set(buffer_files(path).values())
    return [path for path in paths if path not in others]


def _read_zip(path: Path, name: str, n_points: int, columns: int | None) -> list[Shapes]:
    with blaming(path), zipfile.ZipFile(path) as archive:
        members = [m for m in archive.namelist() if not any(map(is_hidden, m.split("/")))]
        for home in (path.parent, path.with_suffix("")):
            if all((home / member).exists() for member in members):
                raise InputError("its files lie unpacked beside it, and are read there")
    with unzipped(path) as folder:
        return [
            replace(
                piece,
                ids=[f"{name}/{inner}" for inner in piece.ids],
                skipped=[(f"{name}/{inner}", why) for inner, why in piece.skipped],
            )
            for piece in read_folder(folder, n_points, columns, None, zipped=True)
        ]


def _standing_alike(pieces: list[Shapes], up: str) -> list[Shapes]:
    """Turn the pieces that name their up axis to the others', which is `up`."""
    from pcl_kit.data.prepare import judge_up, turned

    if up == "auto":
        undeclared = [cloud for piece in pieces if piece.up == "auto" for cloud in piece.clouds]
        up = judge_up(undeclared) if undeclared else "z"

    def stand(piece: Shapes) -> Shapes:
        own = up if piece.up == "auto" else piece.up
        return replace(piece, clouds=[turned(cloud, own, up) for cloud in piece.clouds], up=up)

    return list(map(stand, pieces))


def joined(pieces: list[Shapes], up: str) -> Shapes:
    """One collection. Splits and parts are kept if every piece has them."""
    skipped = [item for piece in pieces for item in piece.skipped]
    pieces = [piece for piece in pieces if len(piece)]
    if len({piece.up for piece in pieces}) > 1:
        pieces = _standing_alike(pieces, up)
    ids = [name for piece in pieces for name in piece.ids]
    split = [name for piece in pieces for name in piece.split or ()]
    parts = [labels for piece in pieces for labels in piece.parts or ()]
    shapes = Shapes(
        [cloud for piece in pieces for cloud in piece.clouds],
        ids,
        split=split if len(split) == len(ids) else None,
        parts=parts if len(parts) == len(ids) else None,
        up=pieces[0].up if pieces else "auto",
        skipped=skipped,
    )
    names = [
        piece.classes[label] if label >= 0 else None
        for piece in pieces
        for label in ([-1] * len(piece) if piece.labels is None else piece.labels)
    ]
    return with_class_names(shapes, names) if any(names) else shapes
