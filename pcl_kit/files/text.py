"""Rows of numbers, as the text forms of OFF, OBJ, PLY and PCD hold them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from pcl_kit.errors import InputError
from pcl_kit.files.limits import MAX_TEXT_BYTES, check_file


def decoded(path: Path) -> str:
    """The text of a file, with plain line ends."""
    from bs4 import UnicodeDammit

    check_file(path, MAX_TEXT_BYTES)
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    if "\0" in text:
        raise InputError("holds zero bytes, so it is damaged or not text")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    if _ends_within_a_number(text := decoded(path)):
        raise InputError("truncated: it ends within a number")
    return text


def _ends_within_a_number(text: str) -> bool:
    """True if the rows end in a fixed number of decimals and the last, unended, row has fewer."""
    *rows, last = text[-4096:].split("\n")
    decimals = [row.rstrip().rpartition(".")[2] for row in rows[1:]]
    if len(decimals) < 4 or not all(map(str.isdecimal, decimals)):
        return False
    width = len(decimals[0])
    is_fixed = {len(d) for d in decimals} == {width} and any(d.endswith("0") for d in decimals)
    ending = re.search(r"(?:\.(\d*)|\d)$", last)
    return is_fixed and width > 1 and ending is not None and len(ending[1] or "") < width


def content_rows(text: str) -> list[str]:
    """The stripped lines, without `#` comments and empty lines."""
    lines = text.split("\n")
    if "#" in text:
        lines = [line.partition("#")[0] for line in lines]
    return list(filter(None, map(str.strip, lines)))


def parse_columns(rows: Sequence[str], columns: Sequence[int], dtype: type = float) -> np.ndarray:
    """(len(rows), len(columns)) values. Commas may separate them, or else be decimal marks."""
    if not rows:
        return np.empty((0, len(columns)), dtype)
    with suppress(ValueError):
        return np.loadtxt(rows, dtype, usecols=columns, ndmin=2, comments=None)
    is_decimal = len(rows[0].split()) > max(columns) and not re.search(r",\s", rows[0])
    mended = (row.replace(",", "." if is_decimal else " ") for row in rows)
    try:
        return np.loadtxt(mended, dtype, usecols=columns, ndmin=2, comments=None)
    except ValueError:
        at = max(0, len(rows) - sum(1 for _ in mended) - 1)
        raise InputError(f"a row is truncated or not numeric: {rows[at][:60]!r}") from None


def xyz_positions(names: Sequence[str]) -> list[int]:
    """Where x, y and z are among the field names, in any case."""
    lowered = [name.lower() for name in names]
    if not {"x", "y", "z"} <= set(lowered):
        raise InputError(f"has no x, y and z among its fields ({' '.join(names)[:80]})")
    return [lowered.index(axis) for axis in "xyz"]


def xyz_of_records(records: np.ndarray) -> np.ndarray:
    """(..., 3) coordinates of a structured array."""
    names = records.dtype.names or ()
    return np.stack([records[names[i]] for i in xyz_positions(names)], axis=-1, dtype=np.float64)
