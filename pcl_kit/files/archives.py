"""Zip and tar archives. Only plain files come out, and none lands outside its folder."""

import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pcl_kit.errors import InputError
from pcl_kit.files.limits import blaming, check_unpacked_size


def check_zip(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        if any(member.flag_bits & 1 for member in archive.infolist()):
            raise InputError("is locked by a password: unpack it first")
        check_unpacked_size(sum(m.file_size for m in archive.infolist()), path.stat().st_size)


def extract(path: Path, folder: Path) -> None:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            return archive.extractall(folder)
    with tarfile.open(path) as tar:
        try:
            tar.extractall(folder, filter(tarfile.TarInfo.isfile, tar), filter="data")
        except tarfile.OutsideDestinationError as error:
            name = error.tarinfo.name
            raise InputError(f"its member {name!r} would land outside the folder") from error


@contextmanager
def unzipped(path: Path) -> Iterator[Path]:
    """A temporary copy of a zipped folder."""
    with TemporaryDirectory() as scratch:
        with blaming(path):
            check_zip(path)
            extract(path, Path(scratch))
        top = [entry for entry in Path(scratch).iterdir() if not is_hidden(entry.name)]
        yield top[0] if len(top) == 1 and top[0].is_dir() else Path(scratch)


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"
