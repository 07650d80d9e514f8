"""What trimesh reads as placed parts: STL, 3MF, glTF and, by way of glTF, STEP."""

import base64
import io
import json
import re
import struct
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from pcl_kit.errors import InputError
from pcl_kit.files.archives import check_zip
from pcl_kit.files.limits import check_complete, check_count, check_file, check_unpacked_size
from pcl_kit.files.surface import NO_TRIANGLES, Mesh, fan
from pcl_kit.files.text import read_text

UNREAD = re.compile(r"\w*(?:meshopt|quantization|instancing)\w*")  # extensions of glTF
DRACO, FAN = "KHR_draco_mesh_compression", "PCLKIT_fan"


def read_stl(path: Path) -> Mesh:
    data = path.read_bytes()
    if b"solid" in data[:80].lower() and b"\0" not in data[:1024]:
        text = read_text(path).lower().replace("end solid", "endsolid").replace(",", ".")
        if text.rfind("endsolid") < max(text.rfind("vertex "), 0):
            raise InputError("truncated: it does not end with 'endsolid'")
        return _flatten(text.encode(), "stl")
    (count,) = struct.unpack_from("<I", data, 80)  # after the title; a triangle takes 50 bytes
    check_complete(count, (len(data) - 84) // 50, "triangles")
    return _flatten(bytes(80) + data[80 : 84 + 50 * count], "stl")


def read_3mf(path: Path) -> Mesh:
    check_zip(path)
    return _flatten(path.read_bytes(), "3mf")


def read_step(path: Path) -> Mesh:
    """In millimetres. A finer tessellation costs much time and shows in no sample of points."""
    glb = import_module("cascadio").load(path.read_bytes(), tol_linear=0.01, tol_relative=True)
    mesh = _from_glb(glb)
    return mesh._replace(vertices=1000 * mesh.vertices)


def read_glb(path: Path) -> Mesh:
    return _from_glb(path.read_bytes())


def read_gltf(path: Path) -> Mesh:
    files = {uri: file.read_bytes() for uri, file in buffer_files(path).items()}
    return _from_layout(json.loads(path.read_bytes()), files)


def buffer_files(path: Path) -> dict[str, Path]:
    """The files that a .gltf names. They must lie in its own folder or below, links followed."""
    uris = (buffer["uri"] for buffer in json.loads(path.read_bytes()).get("buffers", []))
    files = {uri: path.parent / unquote(uri) for uri in uris if not uri.startswith("data:")}
    for uri, file in files.items():
        if not (file.resolve().is_relative_to(path.parent.resolve()) and file.is_file()):
            raise InputError(f"needs {uri[:80]!r}, which is no file in its own folder or below")
        check_file(file)
    return files


def _from_glb(data: bytes) -> Mesh:
    _, _, length, json_length = struct.unpack_from("<4sIII", data)
    check_complete(length, len(data), "bytes")
    return _from_layout(json.loads(data[20 : 20 + json_length]), {"": data[28 + json_length :]})


def _from_layout(layout: dict[str, Any], files: dict[str, bytes]) -> Mesh:
    """trimesh gets the buffers by number, so it follows no reference by itself."""
    from trimesh.exchange.gltf.extensions import register_handler

    if unread := UNREAD.search(" ".join(layout.get("extensionsRequired", []))):
        raise InputError(f"needs {unread[0]}; export it without that extension")
    buffers = {}
    for number, buffer in enumerate(layout.get("buffers", [])):
        uri, buffer["uri"] = buffer.get("uri", ""), str(number)
        if not uri.startswith("data:") and uri not in files:
            raise InputError("keeps its geometry in another file; export it as one GLB")
        buffers[str(number)] = files.get(uri) or base64.b64decode(uri.partition(",")[2])
    n_values = sum(abs(accessor["count"]) for accessor in layout.get("accessors", []))
    check_unpacked_size(12 * n_values, sum(map(len, buffers.values())))
    register_handler(FAN, scope="primitive_preprocess")(_unfold_fan)  # trimesh drops fans
    for mesh in layout.get("meshes", []):
        mesh["primitives"] = [p for p in mesh["primitives"] if "POSITION" in p["attributes"]]
        for primitive in mesh["primitives"]:
            if "sparse" in layout["accessors"][primitive["attributes"]["POSITION"]]:
                raise InputError("stores its points sparsely; export it without that option")
            if DRACO in primitive.setdefault("extensions", {}):
                import_module("DracoPy")  # without it, trimesh would put zeros
            if primitive.get("mode") == 6:
                primitive["extensions"][FAN] = {}
    return _flatten(json.dumps(layout).encode(), "gltf", buffers)


def _unfold_fan(context: Any) -> None:
    primitive, arrays = context["primitive"], context["accessors"]
    every = np.arange(len(arrays[primitive["attributes"]["POSITION"]]))
    corners = arrays[primitive["indices"]].ravel() if "indices" in primitive else every
    primitive.update(mode=4, indices=len(arrays))
    arrays.append(corners[fan(len(corners))])


def _flatten(data: bytes, file_type: str, buffers: Any = None) -> Mesh:
    """Every placed part, transformed."""
    import trimesh

    scene = trimesh.load_scene(
        io.BytesIO(data), file_type, buffers, process=False, skip_materials=True
    )
    placed = [scene.graph[node] for node in scene.graph.nodes_geometry]
    parts = [(scene.geometry[name], transform) for transform, name in placed]
    if buffers and DRACO.encode() in data and not all(part.vertices.any() for part, _ in parts):
        raise InputError("its Draco data are damaged")  # trimesh has put zeros in their place
    check_count(sum(len(part.vertices) for part, _ in parts), "vertices")
    check_count(sum(len(getattr(part, "faces", ())) for part, _ in parts), "faces")
    vertices, triangles, offset = [np.empty((0, 3))], [NO_TRIANGLES], 0
    for part, transform in parts:
        vertices.append(part.vertices @ transform[:3, :3].T + transform[:3, 3])
        triangles.append(getattr(part, "faces", NO_TRIANGLES) + offset)
        offset += len(part.vertices)
    return Mesh(np.concatenate(vertices), np.concatenate(triangles))
