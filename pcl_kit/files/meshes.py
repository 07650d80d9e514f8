"""OFF, OBJ, STL and GLB.

trimesh reads STL and GLB. OFF and OBJ are rows of numbers that NumPy parses: trimesh accepts
an OFF file that lacks faces, is slower, and counts an OBJ file's negative indices
from the end of the file instead of from the face.
"""

import io
import json
import re
import struct
from contextlib import suppress
from pathlib import Path

import numpy as np

from pcl_kit.errors import InputError
from pcl_kit.files.limits import check_complete, check_count, check_unpacked_size
from pcl_kit.files.surface import Mesh, triangulate
from pcl_kit.files.text import content_rows, parse_columns, read_text

OFF_HEADER = re.compile(r"(?:ST)?C?N?OFF\s*(\d+)\s+(\d+)(?:[ \t]+\d+)?$", re.I | re.M)
STL_HEADER_BYTES, STL_TRIANGLE_BYTES = 84, 50
GLB_PACKING = re.compile(r"\w*(?:draco|meshopt|quantization|instancing)\w*")


def parse_faces(rows: list[str], size_column: int = 0) -> np.ndarray:
    """(T, 3) triangles from rows such as `4 0 1 2 3`, which a colour may follow."""
    with suppress(InputError):  # most meshes hold only triangles, which take one pass
        table = parse_columns(rows, range(size_column, size_column + 4), int)
        if (table[:, 0] == 3).all():
            return table[:, 1:]
    sizes = parse_columns(rows, [size_column], int)[:, 0]
    triangles = [np.empty((0, 3), int)]
    for size in np.unique(sizes[sizes >= 3]):
        alike = [rows[row] for row in np.flatnonzero(sizes == size).tolist()]
        check_complete(size, len(alike[0].split()) - size_column - 1, "corners in a face")
        corners = parse_columns(alike, range(size_column + 1, size_column + 1 + size), int)
        triangles.append(triangulate(np.full(len(alike), size), corners.ravel()))
    return np.concatenate(triangles)


def read_off(path: Path) -> Mesh:
    rows = content_rows(read_text(path))
    header = OFF_HEADER.match("\n".join(rows[:2]))  # ModelNet glues the counts to the keyword
    if not header:
        raise InputError("does not start with OFF and the numbers of vertices and faces")
    n_vertices, n_faces = map(int, header.groups())
    body = rows[1 + header[0].count("\n") :]
    check_complete(n_vertices + n_faces, len(body), "vertices and faces")
    vertices = parse_columns(body[:n_vertices], range(3))
    return Mesh(vertices, parse_faces(body[n_vertices : n_vertices + n_faces]))


def read_obj(path: Path) -> Mesh:
    text = read_text(path)
    rows = content_rows(text.replace("\\\n", " ").replace("\t", " "))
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
    return Mesh(vertices, triangulate(sizes, corners))


def read_stl(path: Path) -> Mesh:
    data = path.read_bytes()
    if b"solid" in data[:80].lower() and b"\0" not in data[:1024]:
        text = read_text(path).lower()
        if text.rfind("endsolid") < max(text.rfind("vertex "), 0):
            raise InputError("truncated: it does not end with 'endsolid'")
        return _flatten_scene(text.encode(), "stl")
    check_complete(STL_HEADER_BYTES, len(data), "header bytes")
    (count,) = struct.unpack_from("<I", data, 80)
    check_complete(count, (len(data) - STL_HEADER_BYTES) // STL_TRIANGLE_BYTES, "triangles")
    without_title = bytes(80) + data[80 : STL_HEADER_BYTES + count * STL_TRIANGLE_BYTES]
    return _flatten_scene(without_title, "stl")


def read_glb(path: Path) -> Mesh:
    data = path.read_bytes()
    magic, _, length, json_length = struct.unpack_from("<4sIII", data)
    if magic != b"glTF":
        raise InputError("does not start with the GLB signature")
    check_complete(length, len(data), "bytes")
    layout = json.loads(data[20 : 20 + json_length])
    if any(not b.get("uri", "data:").startswith("data:") for b in layout.get("buffers", [])):
        raise InputError("keeps its geometry in another file; export it as one GLB")
    if packing := GLB_PACKING.search(" ".join(layout.get("extensionsRequired", []))):
        raise InputError(f"needs {packing[0]}; export it without that extension")
    n_values = sum(abs(accessor["count"]) for accessor in layout.get("accessors", []))
    check_unpacked_size(12 * n_values, len(data))
    return _flatten_scene(data, "glb")


def _flatten_scene(data: bytes, file_type: str) -> Mesh:
    """Every placed part, transformed. Given only bytes, trimesh can follow no reference."""
    import trimesh

    scene = trimesh.load_scene(io.BytesIO(data), file_type, process=False, skip_materials=True)
    placed = [scene.graph[node] for node in scene.graph.nodes_geometry]
    parts = [(scene.geometry[name], transform) for transform, name in placed]
    check_count(sum(len(part.vertices) for part, _ in parts), "vertices")
    check_count(sum(len(getattr(part, "faces", ())) for part, _ in parts), "faces")
    vertices, triangles, offset = [np.empty((0, 3))], [np.empty((0, 3), int)], 0
    for part, transform in parts:
        vertices.append(part.vertices @ transform[:3, :3].T + transform[:3, 3])
        if isinstance(part, trimesh.Trimesh):
            triangles.append(part.faces + offset)
        offset += len(part.vertices)
    return Mesh(np.concatenate(vertices), np.concatenate(triangles))
