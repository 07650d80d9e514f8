"""Size limits, and the one place where a failure becomes a message about a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from pcl_kit.errors import InputError

GIB = 2**30
MAX_FILE_BYTES = 8 * GIB
MAX_TEXT_BYTES = 2 * GIB
MAX_ARRAY_BYTES = 8 * GIB
MAX_POINTS = 100_000_000  # also of faces
MAX_BUNDLE_SHAPES = 1_000_000
MAX_EXPANSION = 100  # coordinates compress by far less than this
SMALL_ARRAY_BYTES = 2**26  # arrays below it, such as constant labels, may compress any amount


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turn any failure in the block into a one-line InputError that starts with the path."""
    try:
        with np.errstate(all="ignore"):  # damaged numbers are dropped or refused, not warned of
            yield
    except KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:  # each library fails in its own way; lazrs's panics included
        raise about(path, reason(error)) from error


def reason(error: BaseException) -> str:
    """What to tell a user, who is not helped by a library's own words."""
    if isinstance(error, MemoryError):
        return "there is not enough memory to read it"
    if isinstance(error, ImportError):
        return f"reading it needs {error.name}: install pcl-kit with its extra, [formats]"
    ours = str(error) if isinstance(error, InputError) else getattr(error, "strerror", None)
    return ours or "damaged, truncated, or not in the format that its extension says"


def about(path: Path, cause: str) -> InputError:
    return InputError(" ".join(f"{path}: {cause}".splitlines()))


def cause_of(error: InputError, path: Path) -> str:
    """The message without the path that `about` put before it."""
    return str(error).removeprefix(str(about(path, "")))


def check_file(path: Path, limit: int = MAX_FILE_BYTES) -> None:
    if not path.is_file():
        raise InputError("not a regular file" if path.exists() else "no such file")
    size = path.stat().st_size
    if size == 0:
        raise InputError("the file is empty")
    if size > limit:
        raise InputError(f"{size / GIB:.1f} GiB is above the limit of {limit / GIB:g} GiB")


def check_count(claimed: int, what: str, limit: int = MAX_POINTS) -> None:
    if not 0 <= claimed <= limit:
        raise InputError(f"declares {claimed:,} {what}; the limit is {limit:,}")


def check_complete(claimed: int, held: int, what: str) -> None:
    if held < claimed:
        raise InputError(f"truncated: declares {claimed:,} {what} but holds {max(held, 0):,}")


def check_unpacked_size(unpacked: int, stored: int) -> None:
    """Refuse an array, before unpacking it, that is too large or is a decompression bomb."""
    check_count(unpacked, "bytes, unpacked", MAX_ARRAY_BYTES)
    if unpacked > max(SMALL_ARRAY_BYTES, MAX_EXPANSION * stored):
        raise InputError(
            f"declares {unpacked:,} bytes but stores {stored:,}; "
            f"the limit is {MAX_EXPANSION} times the stored size"
        )
