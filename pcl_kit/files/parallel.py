"""Many files at once: in worker processes, and only those whose content is new."""

import hashlib
from collections.abc import Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import chdir
from pathlib import Path

import numpy as np

from pcl_kit.cache import ArrayStore
from pcl_kit.errors import InputError
from pcl_kit.files.formats import check_readable, read_cloud
from pcl_kit.files.limits import about, blaming
from pcl_kit.files.thinning import prepare_cloud
from pcl_kit.fingerprints import fingerprint
from pcl_kit.progress import progress

MIN_PARALLEL_BYTES = 2**24  # less is read before workers would have started
MAX_WORKERS = 8  # each may hold a whole scan in memory
STORE_EVERY = 256  # files, so that an interrupted run keeps its work

Result = np.ndarray | InputError


def read_files(paths: Sequence[Path], n_points: int, columns: int | None = None) -> list[Result]:
    """For each file its centred (at most n_points, 3) float32 cloud, or why there is none."""
    results: dict[Path, Result] = {}
    keys = {}
    for path in progress(paths, "Checking files"):
        try:
            keys[path] = _content_key(path, n_points, columns)
        except InputError as error:
            results[path] = error

    store = ArrayStore("clouds")
    stored = store.get(list(keys.values()))
    results |= {path: stored[key] for path, key in keys.items() if key in stored}
    pending = [path for path in keys if path not in results]
    unsaved = {}
    reading = progress(_read_all(pending, n_points, columns), "Reading files", len(pending))
    for path, result in zip(pending, reading, strict=True):
        results[path] = result
        if isinstance(result, np.ndarray):
            unsaved[keys[path]] = result
        if len(unsaved) == STORE_EVERY:
            store.put(unsaved)
            unsaved = {}
    store.put(unsaved)
    return [results[path] for path in paths]


def _content_key(path: Path, n_points: int, columns: int | None) -> str:
    """Names the bytes and not the time stamp, which copying and unpacking tools preserve."""
    with blaming(path):
        check_readable(path)
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    suffix = path.suffix.lower()
    return fingerprint(digest, suffix, n_points, columns if suffix == ".bin" else None)


def _read_one(path: Path, n_points: int, columns: int | None, cwd: Path) -> Result:
    try:
        with chdir(cwd):  # a reused worker is still in the folder where it started
            points = read_cloud(path, n_points=n_points, columns=columns)
        with blaming(path):
            return prepare_cloud(points, n_points)[0]
    except InputError as error:
        return InputError(str(error))  # without the traceback, which keeps the file's data alive


def _read_all(paths: list[Path], n_points: int, columns: int | None) -> Iterator[Result]:
    """Results in order. joblib's workers, unlike multiprocessing's, need no `__main__` guard."""
    settings = n_points, columns, Path.cwd()
    if sum(path.stat().st_size for path in paths) < MIN_PARALLEL_BYTES:
        yield from (_read_one(path, *settings) for path in paths)
        return
    from joblib import Parallel, cpu_count, delayed

    done, alone = 0, False
    while done < len(paths):
        batch = paths[done : done + 1] if alone else paths[done:]
        workers = Parallel(max(2, min(cpu_count(), MAX_WORKERS)), return_as="generator")
        try:
            for result in workers(delayed(_read_one)(path, *settings) for path in batch):
                done += 1
                yield result
            alone = False
        except BrokenProcessPool:  # any file in flight may be the cause: try the next one alone
            if alone:
                yield about(paths[done], "reading it ran out of memory or crashed")
                done += 1
            alone = not alone
