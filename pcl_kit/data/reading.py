"""Many files at once: in worker processes, and only those whose content is new."""

import hashlib
import os
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import chdir, suppress
from pathlib import Path

import numpy as np

from pcl_kit.cache import ArrayStore
from pcl_kit.data.thinning import prepare_cloud
from pcl_kit.errors import InputError
from pcl_kit.files.formats import check_readable, read_cloud
from pcl_kit.files.limits import about, blaming
from pcl_kit.fingerprints import fingerprint
from pcl_kit.progress import progress

MIN_PARALLEL_BYTES = 2**24  # less is read before workers would have started
MAX_WORKERS = 8  # each may hold a whole scan in memory
STORE_EVERY = 256  # files, so that an interrupted run keeps its work

Result = np.ndarray | InputError


def read_files(paths: Sequence[Path], n_points: int, columns: int | None = None) -> list[Result]:
    """For each file its centred (at most n_points, 3) float32 cloud, or why there is none."""
    method = fingerprint(read_cloud, prepare_cloud, n_points, columns)
    stamps = {path: _stamp(path) for path in progress(paths, "Checking files")}
    keys = {p: method + stamp[0] for p, stamp in stamps.items() if stamp and stamp[0]}
    stored = (store := ArrayStore("clouds")).get(list(keys.values()))
    results: dict[Path, Result] = {p: stored[key] for p, key in keys.items() if key in stored}
    pending, unsaved = [path for path in paths if path not in results], {}
    size = sum(stamp[1] for path in pending if (stamp := stamps[path]))
    reading = progress(_read_all(pending, size, n_points, columns), "Reading files", len(pending))
    for path, (result, after) in zip(pending, reading, strict=True):
        results[path] = result
        if isinstance(result, np.ndarray) and path in keys and after == stamps[path]:
            unsaved[keys[path]] = result  # the file did not change in between
        if len(unsaved) == STORE_EVERY:
            store.put(unsaved)
            unsaved = {}
    store.put(unsaved)
    return [results[path] for path in paths]


def _stamp(path: Path) -> tuple[str, int, int] | None:
    """A name for the bytes, since copying keeps time stamps; then the size and the time."""
    with suppress(InputError, OSError):
        check_readable(path)
        with path.open("rb") as file:
            name = hashlib.file_digest(file, "sha256").hexdigest() + path.suffix.lower()
        name = "" if name.endswith(".gltf") else name  # its geometry may be in other files
        return name, path.stat().st_size, path.stat().st_mtime_ns
    return None


def _read_one(path: Path, n_points: int, columns: int | None, cwd: Path) -> tuple[Result, object]:
    try:
        with chdir(cwd):  # a reused worker is still in the folder where it started
            points = read_cloud(path, n_points=n_points, columns=columns)
            with blaming(path):
                return prepare_cloud(points, n_points)[0], _stamp(path)
    except InputError as error:
        return InputError(str(error)), None  # without the traceback, which keeps the data alive


def _read_all(
    paths: list[Path], size: int, n_points: int, columns: int | None
) -> Iterator[tuple[Result, object]]:
    """Results in order. joblib's workers, unlike multiprocessing's, need no `__main__` guard."""
    settings = n_points, columns, Path.cwd()
    if size < MIN_PARALLEL_BYTES:
        yield from (_read_one(path, *settings) for path in paths)
        return
    from joblib import Parallel, cpu_count, delayed

    done, alone, count = 0, False, max(2, min(cpu_count(), MAX_WORKERS))
    while done < len(paths):
        batch = paths[done : done + 1] if alone else paths[done:]
        pool = Parallel(count, return_as="generator", initializer=_end_with, initargs=[os.getpid()])
        try:
            for result in pool(delayed(_read_one)(path, *settings) for path in batch):
                done += 1
                yield result
            alone = False
        except BrokenProcessPool:  # any file in flight may be the cause: try the next one alone
            if alone:
                yield about(paths[done], "reading it ran out of memory or crashed"), None
                done += 1
            alone = not alone


def _end_with(parent: int) -> None:
    import psutil

    def watch() -> None:
        with suppress(psutil.Error):
            while psutil.Process(parent).status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
