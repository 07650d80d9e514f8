"""PLY. plyfile reads it, but NumPy parses the usual text bodies many times faster."""

import io
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.recfunctions import unstructured_to_structured

from pcl_kit.errors import InputError
from pcl_kit.files.limits import check_complete, check_count
from pcl_kit.files.meshes import with_faces
from pcl_kit.files.surface import NO_TRIANGLES, Mesh, polygon_mesh
from pcl_kit.files.text import content_rows, parse_columns, read_text, xyz_of_records, xyz_positions

MAX_HEADER_BYTES = 2**16
END_HEADER = re.compile(r"(?<![^\r\n])[ \t]*end_header\b[ \t]*(?:\r\n|\r|\n)?")
ELEMENT = re.compile(r"^(element\s+(\S+)\s+)(\S+)$", re.M)
CORNER_LISTS = ("vertex_indices", "vertex_index")


class _Mended(io.BufferedReader):
    """A file that stands at its body, and first gives another header."""

    header: io.BytesIO

    def read(self, size: int | None = -1) -> bytes:
        return self.header.read(size) or super().read(size)


def _header(path: Path) -> tuple[str, int]:
    """The header as plyfile takes it, in ASCII and without the type bool; where the body starts."""
    with path.open("rb") as file:
        start = file.read(MAX_HEADER_BYTES).decode("latin-1")
    if not (end := END_HEADER.search(start)):
        raise InputError("truncated or not PLY: found no 'end_header'")
    text = start[start.find("ply") : end.end()].encode("ascii", "backslashreplace").decode()
    rows = content_rows(text.replace("\r", "\n").replace("property bool", "property uchar"))
    return "".join(f"{r}\n" for r in rows if not r.startswith(("comment", "obj_info"))), end.end()


def read_elements(path: Path) -> Any:
    """The PlyData of a file."""
    from plyfile import PlyData, PlyElementParseError

    header, body = _header(path)
    triangles = {"face": dict.fromkeys(CORNER_LISTS, 3)}  # these are mapped at once
    for lengths, expected in ((triangles, [PlyElementParseError]), ({}, [])):
        with _Mended(io.FileIO(path)) as file, suppress(*expected):
            file.header = io.BytesIO(header.encode())
            file.seek(body)
            return PlyData.read(file, mmap="r", known_list_len=lengths)


def read_ply(path: Path) -> Mesh:
    from plyfile import PlyData

    header, _ = _header(path)
    counts = {name: int(count) for _, name, count in ELEMENT.findall(header)}
    check_count(max(counts.values(), default=0), "rows")
    if "vertex" not in counts:
        raise InputError("has no vertex element")
    if sum(counts.values()) > path.stat().st_size:
        raise InputError(f"truncated: too small for the {sum(counts.values()):,} rows it declares")
    layout = PlyData.read(io.BytesIO(ELEMENT.sub(r"\g<1>0", header).encode()))
    if not layout.text:
        return _mesh_of(read_elements(path))

    body = content_rows(END_HEADER.split(read_text(path), maxsplit=1)[1])
    check_complete(sum(counts.values()), len(body), "rows")
    names = {element.name: element.data.dtype.names for element in layout}
    is_usual = list(counts)[:2] in (["vertex"], ["vertex", "face"]) and "tristrips" not in counts
    if not is_usual or names.get("face", CORNER_LISTS)[0] not in CORNER_LISTS:
        return _mesh_of(PlyData.read(io.StringIO(header + "\n".join(body).replace(",", "."))))
    n, last = counts["vertex"], len(names["vertex"]) - 1  # the last shows a short row
    vertices = parse_columns(body[:n], [*xyz_positions(names["vertex"]), last])[:, :3]
    return with_faces(vertices, body[n:][: counts.get("face", 0)])


def _mesh_of(ply: Any) -> Mesh:
    mesh = Mesh(xyz_of_records(ply["vertex"].data), NO_TRIANGLES)
    if len(faces := _corner_lists(ply, "face")) and faces.ndim == 2:
        mesh = Mesh(mesh.vertices, np.array(faces, int))
    elif len(faces):
        sizes = np.array([len(face) for face in faces])
        mesh = polygon_mesh(mesh.vertices, sizes, np.concatenate(faces).astype(int))
    if len(strips := _corner_lists(ply, "tristrips")):
        corners = np.concatenate([[*strip, -1] for strip in strips]).astype(int)  # -1 ends a strip
        triples = np.column_stack([corners[:-2], corners[1:-1], corners[2:]])
        return Mesh(mesh.vertices, np.vstack([mesh.triangles, triples[(triples >= 0).all(1)]]))
    return mesh


def _corner_lists(ply: Any, element: str) -> np.ndarray:
    if element not in ply or not ply[element].count:
        return NO_TRIANGLES
    for name in set(CORNER_LISTS) & set(ply[element].data.dtype.names):
        return ply[element][name]
    raise InputError("its faces have no vertex_indices")


def ply_fields(path: Path) -> tuple[dict[str, np.ndarray], list[Any]]:
    """The properties of a sound file's vertices, each (n,), and its other elements."""
    from plyfile import PlyData

    header, _ = _header(path)
    if not re.search(r"format\s+ascii", header):
        ply = read_elements(path)
    else:
        body = content_rows(END_HEADER.split(read_text(path), maxsplit=1)[1])
        start, name, count = ELEMENT.findall(header)[0]
        is_usual = name == "vertex" and " list " not in header.split("\nelement")[1]
        if n := int(count) * is_usual:
            header = header.replace(f"{start}{count}", f"{start}0")
        ply = PlyData.read(io.StringIO(header + "\n".join(body[n:]).replace(",", ".")))
        if n:
            record = ply["vertex"].data.dtype
            table = parse_columns(body[:n], range(len(record)))
            ply["vertex"].data = unstructured_to_structured(table, record)
    vertices = ply["vertex"].data
    others = [element for element in ply if element.name != "vertex"]
    return {name: vertices[name] for name in vertices.dtype.names}, others
