"""Names for shapes: class labels, which only ever score a result, and a user's corrections."""

import csv
import io
import posixpath
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pcl_kit.data.collection import Shapes
from pcl_kit.errors import InputError
from pcl_kit.files.limits import blaming, check_file
from pcl_kit.files.text import decoded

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
        for name, label in _read_pairs(path, row_of):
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


def _read_pairs(path: Path, known: Collection[str]) -> list[tuple[str, str]]:
    """(id, label) of each row. The ids are in the column that matches the most shapes."""
    text = decoded(path)
    rows = max((_read_rows(text, delimiter) for delimiter in "\t;,|"), key=len)
    hits = [
        (n, at)
        for n, row in enumerate(rows)
        for at, cell in enumerate(row)
        if _normalised(cell) in known
    ]
    if not hits:
        return []
    above = [[cell.lower() for cell in row] for row in rows[: hits[0][0]]]
    header = next(
        (row for row in above if set(row) & set(LABEL_HEADINGS)), above[0] if above else []
    )
    matches = Counter(at for at, _ in {(at, rows[n][at]) for n, at in hits})
    best = sorted(at for at in matches if matches[at] == max(matches.values()))
    id_at = next((at for at in best if at < len(header) and header[at] in ID_HEADINGS), best[0])
    columns = [header.index(name) for name in LABEL_HEADINGS if name in header] or [
        at for at, name in enumerate(header or ["id", "label"]) if name and at != id_at
    ]
    if not columns or (len(columns) > 1 and not set(header) & set(LABEL_HEADINGS)):
        raise InputError("cannot tell which column holds the classes: head it 'label'")
    return [
        (row[id_at], row[columns[0]])
        for row in rows[hits[0][0] :]
        if len(row) > max(id_at, columns[0])
    ]


def _read_rows(text: str, delimiter: str) -> list[list[str]]:
    """The rows that this delimiter splits."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in reader if len(row) > 1]


def read_corrections(path: Path, ids: list[str]) -> dict[int, str]:
    """The names in a CSV file with the columns id and name, by each shape's position in `ids`."""
    with blaming(path):
        check_file(path)
        text = decoded(path)
        table = max((_read_rows(text, delimiter) for delimiter in ",;\t"), key=len)
        rows = iter(table)
        lowered = ([cell.lower() for cell in row] for row in rows)
        if not (header := next((row for row in lowered if {"id", "name"} <= set(row)), None)):
            raise InputError("needs a row with the headings id and name")
        row_of, names = _spellings(ids), dict[int, str]()
        for row in rows:
            cells = dict(zip(header, row, strict=False))
            # Our tables put an apostrophe before what a spreadsheet would run.
            shape, name = (re.sub(r"^'(?=[=+\-@])", "", cells.get(c, "")) for c in ("id", "name"))
            if not name:
                continue
            if (position := row_of.get(_normalised(shape))) is None:
                raise InputError(f"{shape!r} is not the id of one shape in these results")
            if names.setdefault(position, name) != name:
                raise InputError(f"names {shape!r} both {names[position]!r} and {name!r}")
        if not names:
            raise InputError("gives no shape a name")
    return names
