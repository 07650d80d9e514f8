"""Text tables of points: XYZ, PTS, ASC, TXT, CSV and TSV."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pcl_kit.errors import InputError
from pcl_kit.files.headings import find_axes, reads_as_prose, unnamed_axes
from pcl_kit.files.limits import check_complete
from pcl_kit.files.text import read_text

MAX_PREAMBLE_LINES = 200
DELIMITERS = (";", "\t", "|", ",", None)  # None is any white space
COMMENTS = ("#", "//", "%")
NUMBER = re.compile(r"[-+]?(?:(?:\d[\d.,]*|[.,]\d+)(?:e[-+]?\d+)?|nan|inf|infinity)", re.I)
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+")
MISSING = {"", "na", "n/a", "#n/a", "null", "none", "-nan(ind)"}
SUM_ROWS = {"total", "totals", "sum"}
MARKS_AND_UNITS = re.compile(r"^[#/%\s]*[#/%]\s*(\w+: )?|\s*[(\[][^\]].*?[)\]]")


@dataclass
class Layout:
    start: int  # index of the first line of points
    delimiter: str | None
    width: int | None  # fields in a row, unless that varies
    xyz: list[int] | None  # positions, if a header names them
    count: int | None  # points, if a line declares them


def read_table(path: Path) -> np.ndarray:
    lines = read_text(path).split("\n")
    layout = _find_layout(lines)
    try:
        table = np.loadtxt(lines[layout.start :], delimiter=layout.delimiter, ndmin=2)
        points = table[:, layout.xyz or [0, 1, 2]]
    except ValueError, IndexError:  # not plain numbers throughout
        points = _parse_row_by_row(lines, layout)
    check_complete(layout.count or 0, len(points), "points")
    if layout.width != 3 and not layout.xyz and len(points) > 3 and _counts_rows(points):
        raise InputError("its first column may number the rows: add a header that names x, y, z")
    return points


def _counts_rows(points: np.ndarray) -> bool:
    """Whether the first column looks like ids, or like a clock."""
    first, steps = points[:, 0], np.diff(points[:, 0])
    if not (first % 1).any() and len(np.unique(first)) == len(first):
        return bool((steps > 0).all() or (points % 1).any())
    return bool(np.ptp(steps) < 1e-3 * steps[0])


def _split(line: str, delimiter: str | None) -> list[str]:
    if '"' not in line:
        return [field.strip() for field in line.split(delimiter)]
    cells = next(csv.reader([line.strip(" ")], delimiter=delimiter or " ", skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _as_point_row(line: str) -> tuple[str | None, list[str]] | None:
    """The delimiter and fields of a line that holds numbers, as a title does not."""
    if line.lstrip().startswith(COMMENTS):
        return None
    for least in (3, 2):  # a row with two is a broken row, to be reported and not passed over
        for delimiter in DELIMITERS:
            fields = _split(line, delimiter)
            numeric = [bool(NUMBER.fullmatch(field)) for field in fields]
            in_a_run = any(all(numeric[at : at + 3]) for at in range(len(fields) - 2))
            is_prose = delimiter is None and 2 * sum(numeric) <= len(fields) and not in_a_run
            if sum(numeric) >= least and not is_prose:
                return delimiter, fields
    return None


def _find_layout(lines: list[str]) -> Layout:
    top = [line[:10_000] for line in lines[:MAX_PREAMBLE_LINES]]
    header = next((at for at, line in enumerate(top) if _axis_names(line)), -1)
    count, above = None, ""
    for start, line in enumerate(top):
        if line.strip(" \t,;").isdecimal():
            count = int(line.strip(" \t,;"))
        elif start > header and (start or not _is_numbering(top)) and (row := _as_point_row(line)):
            break
        elif line.strip(" \t,;") and (header < 0 or start == header or _axis_names(line)):
            above = line
    else:
        raise InputError("found no rows of x, y, z numbers")
    if any(_as_point_row(line) for line in top[: max(header, 0)][-2:] if line[:1].isdigit()):
        raise InputError(f"line {header + 1} is a header below rows of numbers")
    delimiter, fields = row
    names, width = _axis_names(above) or _names(above, delimiter), len(fields)
    if line.startswith('"') and len(names) == width - 1:  # R names no column for its row names
        names = ["", *names]
    if names and "[]" in "".join(names):  # COLMAP's rows end in a list
        return Layout(start, delimiter, None, find_axes(names), count)
    is_remark = above.lstrip().startswith(COMMENTS) and (len(names) != width or width == 3)
    if header >= 0 and not is_remark and any(fields[len(names) :]):
        raise InputError(f"line {start + 1} has {width} values under {len(names)} names")
    if find_axes(names) and (len(names) == width or not is_remark):
        return Layout(start, delimiter, width, find_axes(names), count)
    is_title = sum(map(bool, names)) < 3 or (delimiter is None and len(names) != width)
    if delimiter is None and (width == 3 or above.lstrip().startswith(COMMENTS)):
        is_title |= reads_as_prose(names)
    xyz = None if is_remark or is_title else unnamed_axes(names)
    return Layout(start, delimiter, width, xyz, count)


def _is_numbering(lines: list[str]) -> bool:
    """Whether the first line is the header `0,1,2` that pandas gives an array."""
    match = re.fullmatch(r"(?:(?:Unnamed: 0)?[,;\t])?0([,;\t])1\1[2](\1\d+)*", lines[0].strip(" "))
    if match and lines[0][0] == "0" and re.fullmatch(rf"[-\d{match[1]}]*", "".join(lines)):
        raise InputError("its first line may be a header: add one that names x, y, z")
    return bool(match)


def _names(line: str, delimiter: str | None) -> list[str]:
    line = MARKS_AND_UNITS.sub("", line.lower().rstrip(",; "))
    return [name.strip("'/") for name in _split(line, delimiter)]


def _axis_names(line: str) -> list[str] | None:
    """The names in a header, if x, y and z are among them."""
    return next(filter(find_axes, (_names(line, delimiter) for delimiter in DELIMITERS)), None)


def _parse_row_by_row(lines: list[str], layout: Layout) -> np.ndarray:
    """Handles text columns, gaps, quotes and decimal commas, and names the line at fault."""
    xyz = layout.xyz or [0, 1, 2]
    values: list[str] = []
    for number, line in enumerate(lines[layout.start :], layout.start + 1):
        line = line.partition(" #")[0] if layout.delimiter is None else line
        fields = _split(line, layout.delimiter)
        if not any(fields) or fields[0].startswith(COMMENTS) or fields[0].lower() in SUM_ROWS:
            continue
        unended = number == len(lines)
        if layout.count is not None and len(fields) == 1 and fields[0].isdecimal():
            layout.count += int(fields[0])  # a PTS file may join several scans
            continue
        if len(fields) <= max(xyz) or (unended and not fields[max(xyz)]):
            raise InputError(f"line {number} is truncated or lacks x, y and z: {line[:60]!r}")
        if layout.width and (any(fields[layout.width :]) or unended and len(fields) < layout.width):
            raise InputError(f"line {number} has {len(fields)} values, not {layout.width}")
        for position in xyz:
            value = fields[position].replace("\N{MINUS SIGN}", "-")
            if value.lower() in MISSING:
                value = "nan"
            if not NUMBER.fullmatch(value) or value.count(",") + value.count(".") > 1:
                raise InputError(f"line {number}: {value[:30]!r} is not a plain number")
            values.append(value)
    return _to_floats(values, layout.delimiter).reshape(-1, 3)


def _to_floats(values: list[str], delimiter: str | None) -> np.ndarray:
    """Commas are decimal marks if a value, or semicolons between them all, rule out thousands."""
    with_commas = [value for value in values if "," in value]
    european = delimiter == ";" and len(with_commas) == len(values) - values.count("nan")
    grouped = all(map(THOUSANDS.fullmatch, with_commas)) and not european
    if with_commas and (grouped or any("." in value for value in values)):
        raise InputError(
            f"{with_commas[0]!r} is ambiguous: write decimal points and no thousands separators"
        )
    return np.array([float(value.replace(",", ".")) for value in values])
