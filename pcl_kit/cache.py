"""The run cache: where it lives, how entries are named, and how they are written safely."""

import dataclasses
import hashlib
import io
import json
import os
import sqlite3
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

CACHE_VERSION = 1  # raise it when code changes what a cached entry would hold


def cache_dir() -> Path:
    """`PCL_KIT_CACHE` if set, otherwise the user's cache folder."""
    if chosen := os.environ.get("PCL_KIT_CACHE"):
        return Path(chosen).expanduser()
    import platformdirs

    return platformdirs.user_cache_path("pcl-kit")


def fingerprint(*parts: Any) -> str:
    """A hash of arrays, CPU tensors, dataclasses and JSON values, and of the cache version."""

    def plain(part: Any) -> Any:
        if dataclasses.is_dataclass(part) and not isinstance(part, type):
            return vars(part)
        if isinstance(part, Path):
            return str(part)
        array = np.ascontiguousarray(np.asarray(part))
        return [array.dtype.str, array.shape, hashlib.sha256(array.view(np.uint8).data).hexdigest()]

    text = json.dumps([CACHE_VERSION, *parts], default=plain, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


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


class ArrayStore:
    """Small arrays by key, one per shape, so that overlapping collections share their work."""

    def __init__(self, name: str) -> None:
        self.path = cache_dir() / f"{name}.sqlite"

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self.path, timeout=60)) as database, database:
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
        with self._transaction() as database:
            for key, array in arrays.items():
                np.save(npy := io.BytesIO(), array, allow_pickle=False)
                database.execute("REPLACE INTO arrays VALUES (?, ?)", (key, npy.getvalue()))
