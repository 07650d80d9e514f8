"""PLY. plyfile reads the header and binary bodies; NumPy parses text bodies many times faster."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np

from pcl_kit.errors import InputError
from pcl_kit.files.limits import check_complete, check_count
from pcl_kit.files.meshes import parse_faces
from pcl_kit.files.surface import Mesh, triangulate
from pcl_kit.files.text import content_rows, parse_columns, read_text, xyz_of_records, xyz_positions

MAX_HEADER_BYTES = 2**16
END_HEADER = re.compile(r"^\s*end_header\b", re.M)
ELEMENT = re.compile(r"^(element\s+(\S+)\s+)(\S+)$", re.M)
CORNER_LISTS = ("vertex_indices", "vertex_index")


def read_ply(path: Path) -> Mesh:
    layout, counts = _read_header(path)
    if "vertex" not in counts:
        raise InputError("has no vertex element")
    return _read_text_body(path, layout, counts) if layout.text else _read_binary(path, layout)


def _read_header(path: Path) -> tuple[Any, dict[str, int]]:
    """The header as a PlyData without rows, and the rows that it declares for each element."""
    from plyfile import PlyData

    with path.open(encoding="utf-8-sig", errors="replace") as file:
        header, *body = END_HEADER.split(file.read(MAX_HEADER_BYTES), maxsplit=1)
    if not body:
        raise InputError("truncated or not PLY: found no 'end_header'")
    rows = [row for row in content_rows(header) if not row.startswith(("comment", "obj_info"))]
    header = "\n".join([*rows, "end_header\n"])
    counts = {name: int(count) for _, name, count in ELEMENT.findall(header)}
    for name, count in counts.items():
        check_count(count, f"{name} rows")
    if sum(counts.values()) > path.stat().st_size:
        raise InputError(f"truncated: too small for the {sum(counts.values()):,} rows it declares")
    return PlyData.read(io.BytesIO(ELEMENT.sub(r"\g<1>0", header).encode())), counts


def _read_text_body(path: Path, layout: Any, counts: dict[str, int]) -> Mesh:
    body = content_rows(END_HEADER.split(read_text(path), maxsplit=1)[1])
    check_complete(sum(counts.values()), len(body), "rows")
    rows, start = {}, 0
    for name, count in counts.items():
        rows[name], start = body[start : start + count], start + count
    names = _property_names(layout["vertex"])
    last = len(names) - 1  # read too, so that a short row is noticed
    vertices = parse_columns(rows["vertex"], [*xyz_positions(names), last])[:, :3]
    if not rows.get("face"):
        return Mesh(vertices, np.empty((0, 3), int))
    size_column = _property_names(layout["face"]).index(_corner_list(layout["face"]))
    return Mesh(vertices, parse_faces(rows["face"], size_column))


def _read_binary(path: Path, layout: Any) -> Mesh:
    from plyfile import PlyData, PlyElementParseError

    all_triangles = {"face": dict.fromkeys(CORNER_LISTS, 3)}
    try:  # lists of a known length are mapped at once instead of parsed row by row
        ply = PlyData.read(path, mmap="r", known_list_len=all_triangles)
    except PlyElementParseError as error:
        if error.message != "unexpected list length":
            raise
        ply = PlyData.read(path, mmap="r")
    vertices = xyz_of_records(ply["vertex"].data)
    if "face" not in ply or not ply["face"].count:
        return Mesh(vertices, np.empty((0, 3), int))
    faces = ply["face"][_corner_list(layout["face"])]
    if faces.ndim == 2:
        return Mesh(vertices, np.array(faces, dtype=int))
    sizes = np.array([len(face) for face in faces])
    return Mesh(vertices, triangulate(sizes, np.concatenate(faces).astype(int)))


def _property_names(element: Any) -> list[str]:
    return [column.name for column in element.properties]


def _corner_list(face: Any) -> str:
    for name in _property_names(face):
        if name in CORNER_LISTS:
            return name
    raise InputError("its faces have no vertex_indices")
