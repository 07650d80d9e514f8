"""OFF and OBJ.

trimesh accepts an OFF file that lacks faces, is slower, and counts an OBJ file's negative indices
from the end of the file instead of from the face.
"""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from pcl_kit.errors import InputError
from pcl_kit.files.limits import check_complete
from pcl_kit.files.surface import Mesh, polygon_mesh
from pcl_kit.files.text import content_rows, parse_columns, read_text

OFF_HEADER = re.compile(r"(?:ST)?C?N?OFF\s*(\d+)\s+(\d+)(?:[ \t]+\d+)?$", re.I | re.M)
CONTINUED = re.compile(r"^ *[vf] (?:[^#\n]*\\\n)+", re.M)  # others may end in a Windows folder


def with_faces(vertices: np.ndarray, rows: list[str]) -> Mesh:
    """From rows such as `4 0 1 2 3`, which a colour may follow."""
    with suppress(InputError):  # most meshes hold only triangles, which take one pass
        if ((table := parse_columns(rows, range(4), int))[:, 0] == 3).all():
            return Mesh(vertices, table[:, 1:])
    sizes, corners = parse_columns(rows, [0], int)[:, 0], []
    for row, size in zip(rows, sizes.tolist(), strict=True):
        check_complete(size, len(values := row.split()) - 1, "corners in a face")
        corners += values[1 : 1 + size]
    return polygon_mesh(vertices, sizes, np.array(corners, int))


def read_off(path: Path) -> Mesh:
    rows = content_rows(read_text(path))
    header = OFF_HEADER.match("\n".join(rows[:2]))  # ModelNet glues the counts to the keyword
    if not header:
        raise InputError("does not start with OFF and the numbers of vertices and faces")
    n_vertices, n_faces = map(int, header.groups())
    body = rows[1 + header[0].count("\n") :]
    check_complete(n_vertices + n_faces, len(body), "vertices and faces")
    return with_faces(parse_columns(body[:n_vertices], range(3)), body[n_vertices:][:n_faces])


def read_obj(path: Path) -> Mesh:
    text = read_text(path).replace("\t", " ")
    if "\\\n" in text:
        text = CONTINUED.sub(lambda row: row[0].replace("\\\n", " "), text)
    rows = content_rows(text)
    keywords = np.array([row[:2].rstrip() for row in rows], dtype=str)
    is_vertex, is_face = keywords == "v", keywords == "f"
    vertices = parse_columns([rows[row] for row in np.flatnonzero(is_vertex).tolist()], (1, 2, 3))

    faces = [rows[row][1:] for row in np.flatnonzero(is_face).tolist()]
    sizes = np.array([len(face.split()) for face in faces], dtype=int)
    corners = np.array(re.sub(r"/\S*", "", " ".join(faces)).split(), dtype=int)
    vertices_so_far = np.repeat(np.cumsum(is_vertex)[is_face], sizes)
    corners = np.where(corners < 0, vertices_so_far + corners, corners - 1)

    # OBJ declares no counts. A cut mesh stops within a line and leaves its last vertex unused.
    is_mesh = is_face.any() or (keywords == "vt").any() or "mtllib" in text
    looks_whole = len(sizes) and sizes[-1] >= 3 and corners.max() >= len(vertices) - 1
    if is_mesh and not looks_whole and content_rows(text.rpartition("\n")[2]):
        raise InputError("truncated: its last line has no line end and its faces are incomplete")
    return polygon_mesh(vertices, sizes, corners)
