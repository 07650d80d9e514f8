"""Optional class labels, from subfolder names or a CSV file. They only ever score a result."""

import csv
import io
import posixpath
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pcl_kit.data.collection import Shapes
from pcl_kit.errors import InputError
from pcl_kit.files.limits import MAX_TEXT_BYTES, blaming, check_file

ID_HEADINGS = ("id", "file", "filename", "file name", "file_name", "path", "name")
LABEL_HEADINGS = ("label", "class", "category")


def with_class_names(shapes: Shapes, names: Sequence[str | None]) -> Shapes:
    """The shapes labelled by one name each. Classes are sorted, and None becomes -1."""
    classes = sorted({name for name in names if name})
    index = {name: number for number, name in enumerate(classes)}
    labels = np.array([index[name] if name else -1 for name in names])
    return replace(shapes, labels=labels, classes=classes)


def label_by_folder(shapes: Shapes) -> Shapes:
    """The first subfolder is the class."""
    names = [name.partition("/")[0] if "/" in name else None for name in shapes.ids]
    if not any(names):
        raise InputError("labels from folders need one subfolder per class, and there is none")
    return with_class_names(shapes, names)


def label_by_table(shapes: Shapes, path: Path) -> Shapes:
    """Classes from a CSV file of id and label."""
    with blaming(path):
        row_of = _spellings(shapes.ids)
        names: list[str | None] = [None] * len(shapes)
        first_spelling: dict[str, str] = {}  # "Chair" and "chair" are one class
        for name, label in _read_pairs(path):
            row = row_of.get(_normalised(name))
            if row is None or not label:
                continue
            label = first_spelling.setdefault(unicodedata.normalize("NFKC", label).lower(), label)
            if names[row] not in (None, label):
                raise InputError(f"labels {name!r} as both {names[row]!r} and {label!r}")
            names[row] = label
        if not any(names):
            raise InputError(f"no row matches a shape; expected rows like '{shapes.ids[0]},chair'")
    return with_class_names(shapes, names)


def _normalised(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")


def _spellings(ids: list[str]) -> dict[str, int]:
    """The row of each id, and of each id without folder or extension that fits only one shape."""
    exact = {_normalised(name): row for row, name in enumerate(ids)}
    short = [
        (spelling, row)
        for name, row in exact.items()
        for form in {name, posixpath.basename(name)}
        for spelling in {form, posixpath.splitext(form)[0]}
    ]
    uses = Counter(spelling for spelling, _ in short)
    return {spelling: row for spelling, row in short if uses[spelling] == 1} | exact


def _read_pairs(path: Path) -> list[tuple[str, str]]:
    """(id, label) of each row: the columns that a header names, or else the first two."""
    check_file(path, MAX_TEXT_BYTES)
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("is not UTF-8 text: save it as 'CSV UTF-8'") from None
    tables = [_read_rows(text, delimiter) for delimiter in "\t;,|"]
    rows = max(tables, key=len)
    id_at, label_at = 0, 1
    for number, row in enumerate(rows):
        headings = [cell.lower() for cell in row]
        id_columns = [headings.index(name) for name in ID_HEADINGS if name in headings]
        label_columns = [headings.index(name) for name in LABEL_HEADINGS if name in headings]
        if id_columns and label_columns:
            id_at, label_at, rows = id_columns[0], label_columns[0], rows[number + 1 :]
            break
    return [(row[id_at], row[label_at]) for row in rows if len(row) > max(id_at, label_at)]


def _read_rows(text: str, delimiter: str) -> list[list[str]]:
    """The rows that this delimiter splits."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in reader if len(row) > 1]
