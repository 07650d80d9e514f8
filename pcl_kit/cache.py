"""The cache: where it lives, and how large it may grow."""

import io
import os
import sqlite3
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np

from pcl_kit.errors import InputError

_GIGABYTES = 10
_STORE_SHARE, _RUNS_SHARE = 0.1, 0.7  # of the limit: for each of three stores, and for runs/


def cache_dir() -> Path:
    """`PCL_KIT_CACHE` if set; otherwise the user's cache folder, or without one a temporary one."""
    if chosen := os.environ.get("PCL_KIT_CACHE"):
        return Path(chosen).expanduser()
    import platformdirs

    with suppress(OSError, RuntimeError):
        if os.access(usual := platformdirs.user_cache_path("pcl-kit", ensure_exists=True), os.W_OK):
            return usual
    return Path(_temporary().name)


@cache
def _temporary() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="pcl-kit-")


def size_limit() -> float:
    """In bytes."""
    text = os.environ.get("PCL_KIT_CACHE_GB") or _GIGABYTES
    with suppress(ValueError):
        if float(text) > 0:
            return 1e9 * float(text)
    raise InputError(f"PCL_KIT_CACHE_GB must be a number above 0, not {text!r}")


def entry_path(name: str, key: str) -> Path:
    return cache_dir() / "runs" / f"{name}-{key}.safetensors"


def make_room(newest: Path) -> None:
    """Delete the entries that were used longest ago, apart from `newest`, down to the limit."""
    entries = []
    for path in newest.parent.glob(entry_path("*", "[0-9a-f]" * 24).name):
        with suppress(FileNotFoundError):  # another run may be doing the same
            entries.append((path.stat().st_mtime_ns, path.stat().st_size, path))
    excess = sum(size for _, size, _ in entries) - _RUNS_SHARE * size_limit()
    for _, size, path in sorted(entries):
        if excess > 0 and path != newest:
            excess -= size
            with suppress(OSError):
                path.unlink()


class ArrayStore:
    """Small arrays by key, one per shape, so that overlapping collections share their work."""

    def __init__(self, name: str) -> None:
        self.path = cache_dir() / f"{name}.sqlite"

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self.path, timeout=60)) as database, database:
                if not _bytes_in_use(database):  # so that the file can shrink
                    database.execute("PRAGMA auto_vacuum = FULL")
                database.execute(
                    "CREATE TABLE IF NOT EXISTS arrays (key TEXT PRIMARY KEY, npy BLOB)"
                )
                yield database
        except sqlite3.DatabaseError as error:
            advice = "delete this cache file, or point PCL_KIT_CACHE elsewhere"
            raise OSError(f"{self.path}: {error}; {advice}") from error

    def get(self, keys: Sequence[str]) -> dict[str, np.ndarray]:
        """The stored arrays among `keys`."""
        with self._transaction() as database:
            query = "SELECT key, npy FROM arrays WHERE key = ?"
            rows = (row for key in keys for row in database.execute(query, (key,)))
            return {key: np.load(io.BytesIO(npy)) for key, npy in rows}

    def put(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Store arrays. Past the size limit, the oldest ones go."""
        with self._transaction() as database:
            for key, array in arrays.items():
                np.save(npy := io.BytesIO(), array, allow_pickle=False)
                database.execute("REPLACE INTO arrays VALUES (?, ?)", (key, npy.getvalue()))
            while _bytes_in_use(database) > _STORE_SHARE * size_limit():
                oldest = "DELETE FROM arrays WHERE rowid = (SELECT min(rowid) FROM arrays)"
                if not database.execute(oldest).rowcount:
                    break


def _bytes_in_use(database: sqlite3.Connection) -> int:
    pages, free, size = (
        database.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    return (pages - free) * size
