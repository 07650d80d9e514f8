"""Writing results so that they appear whole or not at all."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pcl_kit.errors import InputError

WORKSPACE = ".pcl-kit-unfinished"


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(scratch)):
            error.filename = str(path)  # a full disk names no file by itself
        raise
    finally:
        scratch.unlink(missing_ok=True)


class Output:
    """A folder that one run has to itself. Write under `new`, then `publish` it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.new, self._ready = folder / WORKSPACE / "new", folder / WORKSPACE / "ready"

    def written(self) -> list[str]:
        """The files under `new`, relative to it."""
        return _files_in(self.new)

    def publish(self) -> None:
        """Move all that is under `new` into the folder. Other files there are left alone."""
        for name in self.written():
            if (self.folder / name).is_dir():
                raise InputError(f"{self.folder / name} is a folder, where a file has to go")
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        try:
            self.new.replace(self._ready)  # from here on, the results are certain to arrive
            self._deliver()
        except KeyboardInterrupt:
            self._deliver()
            raise
        self.new.mkdir()

    def _deliver(self) -> None:
        """Old files go before any new one comes, so that the two are never seen together."""
        names = _files_in(self._ready)
        for name in names:  # a file that another program has locked fails here, with nothing lost
            if (old := self.folder / name).exists():
                old.replace(old)
        for name in names:
            (self.folder / name).unlink(missing_ok=True)
        for name in names:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(self._ready / name, self.folder / name)
        shutil.rmtree(self._ready, ignore_errors=True)


@contextmanager
def claim(folder: str | Path) -> Iterator[Output]:
    """Make sure now that `folder` can be written, and keep other runs out of it."""
    from filelock import FileLock, Timeout

    output = Output(folder := Path(folder).expanduser())
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: a file, not a folder to write to")
    made = [path for path in (folder / WORKSPACE, folder, *folder.parents) if not path.exists()]
    lock = FileLock(folder / WORKSPACE / "lock", timeout=0)
    try:
        (folder / WORKSPACE).mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(f"{folder}: another run is writing here") from None
    except OSError as error:
        raise InputError(f"{folder}: cannot write here: {error.strerror}") from error
    try:
        output._deliver()  # what a killed run had begun to publish
        shutil.rmtree(output.new, ignore_errors=True)
        output.new.mkdir()
        yield output
    finally:
        shutil.rmtree(output.new, ignore_errors=True)
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()
        for path in (folder / WORKSPACE, *made):
            with suppress(OSError):  # only empty folders go
                path.rmdir()


def _files_in(folder: Path) -> list[str]:
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())
