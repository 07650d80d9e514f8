"""Text tables of points: XYZ, PTS, ASC, TXT, CSV and TSV."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pcl_kit.errors import InputError
from pcl_kit.files.limits import check_complete
from pcl_kit.files.text import read_text

MAX_PREAMBLE_LINES = 200
DELIMITERS = (";", "\t", "|", ",", None)  # None is any white space
COMMENTS = ("#", "//", "%")
NUMBER = re.compile(r"[-+]?(?:(?:\d[\d.,]*|[.,]\d+)(?:e[-+]?\d+)?|nan|inf|infinity)", re.I)
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+")
MISSING = {"", "na", "n/a", "#n/a", "null", "none", "-nan(ind)"}
SUM_ROWS = {"total", "totals", "sum"}
UNIT = re.compile(r"\s*[(\[].*?[)\]]")
AXIS = re.compile(r"(?:(?:pos|position|point)[ _.]?)?([xyz])(?:[ _-]?(?:[cm]?m|ft|coord\w*))?")
SURVEY_AXES = {"easting": "x", "northing": "y", "elevation": "z"}


@dataclass
class Layout:
    start: int  # index of the first line of points
    delimiter: str | None
    width: int  # fields in a row
    xyz: list[int] | None  # positions, if a header names them
    count: int | None  # points, if a line declares them


def read_table(path: Path) -> np.ndarray:
    lines = read_text(path).split("\n")
    layout = _find_layout(lines)
    try:
        table = np.loadtxt(lines[layout.start :], delimiter=layout.delimiter, ndmin=2)
        points = table[:, layout.xyz or [0, 1, 2]]
    except (ValueError, IndexError):  # not plain numbers throughout
        points = _parse_row_by_row(lines, layout)
    check_complete(layout.count or 0, len(points), "points")
    numbered = len(points) > 3 and points[0, 0] in (0, 1) and (np.diff(points[:, 0]) == 1).all()
    if numbered and layout.width > 3 and not layout.xyz:
        raise InputError("its first column may number the rows: add a header that names x, y, z")
    return points


def _split(line: str, delimiter: str | None) -> list[str]:
    if '"' not in line:
        return [field.strip() for field in line.split(delimiter)]
    cells = next(csv.reader([line.strip(" ")], delimiter=delimiter or " ", skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _column_names(line: str) -> list[str] | None:
    """The names in a header, if x, y and z are among them."""
    line = UNIT.sub("", line.lower().lstrip("#/% "))
    for delimiter in DELIMITERS:
        names = [name.strip("'/") for name in _split(line, delimiter)]
        names = [m[1] if (m := AXIS.fullmatch(n)) else SURVEY_AXES.get(n, n) for n in names]
        if {"x", "y", "z"} <= set(names):
            return names
    return None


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
    header, names = next(
        ((at, names) for at, line in enumerate(top) if (names := _column_names(line))), (-1, None)
    )
    count = None
    for start, line in enumerate(top):
        if line.strip(" \t,;").isdecimal():
            count = int(line.strip(" \t,;"))
        elif start > header and (row := _as_point_row(line)):
            break
    else:
        raise InputError("found no rows of x, y, z numbers")
    delimiter, fields = row
    if names and len(names) != len(fields) and top[header].lstrip().startswith(COMMENTS):
        names = None  # a remark that mentions the axes
    if names and any(fields[len(names) :]):
        raise InputError(f"line {start + 1} has {len(fields)} values under {len(names)} names")
    if any(_as_point_row(line) for line in top[: max(header, 0)][-2:] if line[:1].isdigit()):
        raise InputError(f"line {header + 1} is a header below rows of numbers")
    xyz = [names.index(axis) for axis in "xyz"] if names else None
    return Layout(start, delimiter, len(fields), xyz, count)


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
        if any(fields[layout.width :]) or (unended and len(fields) < layout.width):
            raise InputError(f"line {number} has {len(fields)} values, not {layout.width}")
        for position in xyz:
            value = fields[position].replace("\N{MINUS SIGN}", "-")
            if value.lower() in MISSING:
                value = "nan"
            if not NUMBER.fullmatch(value) or value.count(",") + value.count(".") > 1:
                raise InputError(f"line {number}: {value[:30]!r} is not a plain number")
            values.append(value)
    return _to_floats(values).reshape(-1, 3)


def _to_floats(values: list[str]) -> np.ndarray:
    """Commas are decimal marks if some value rules out that they separate thousands."""
    with_commas = [value for value in values if "," in value]
    if with_commas and (
        all(map(THOUSANDS.fullmatch, with_commas)) or any("." in value for value in values)
    ):
        raise InputError(
            f"{with_commas[0]!r} is ambiguous: write decimal points and no thousands separators"
        )
    return np.array([float(value.replace(",", ".")) for value in values])
