import json
import re
import struct

import numpy as np
import pytest
import trimesh
from plyfile import PlyData, PlyElement

from pcl_kit.data.solids import area
from pcl_kit.errors import InputError
from pcl_kit.files import read_cloud
from pcl_kit.files.formats import READERS, SUFFIXES

SQUARE = "0 0 0\n2 0 0\n2 2 0\n0 2 0\n"
SQUARE_OFF = f"OFF\n4 1 0\n{SQUARE}4 0 1 2 3\n"
SQUARE_OBJ = "v 0 0 0\nv 2 0 0\nv 2 2 0\nv 0 2 0\n"
SQUARE_PLY = (
    "ply\nformat ascii 1.0\ncomment Küche\nelement vertex 4\n"
    "property float X\nproperty float Y\nproperty float Z\nelement face 1\n"
    f"property uchar flags\nproperty list uchar int vertex_index\nend_header\n{SQUARE}9 4 0 1 2 3\n"
)
EXPORTS = [
    ("off", {}),
    ("obj", {}),
    ("ply", {"encoding": "ascii"}),
    ("ply", {"encoding": "binary"}),
    ("stl", {}),
    ("stl_ascii", {}),
    ("glb", {}),
    ("3mf", {}),
]


@pytest.fixture
def read(tmp_path):
    def read(name, content, **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_cloud(path, **options)

    return read


def glb_with(**changes):
    data = trimesh.creation.box().export(file_type="glb")
    (length,) = struct.unpack_from("<I", data, 12)
    layout = json.dumps(json.loads(data[20 : 20 + length]) | changes).encode()
    chunks = struct.pack("<I4s", len(layout), b"JSON") + layout + data[20 + length :]
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


def test_points_are_spread_by_area(read):
    small, large = "0 0 0\n1 0 0\n0 1 0\n", "0 0 5\n3 0 5\n0 3 5\n"
    points = read("two.off", f"OFF\n6 2 0\n{small}{large}3 0 1 2\n3 3 4 5\n", n_points=4000)
    assert points.shape == (4000, 3) and points.dtype == np.float64
    on_large = points[points[:, 2] == 5]
    assert len(on_large) == 3600
    np.testing.assert_allclose(on_large.mean(axis=0), [1, 1, 5], atol=0.05)
    assert on_large.min() >= 0 and on_large[:, :2].sum(axis=1).max() <= 3


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glued.off", SQUARE_OFF.replace("OFF\n", "OFF")),
        ("windows.OFF", "\ufeff" + SQUARE_OFF.replace("\n", "\r\n")),
        ("remarks.off", "# a square\n" + SQUARE_OFF.replace("\n", " # note\n\n")),
        ("reordered.off", f"COFF\n4 3 0\n{SQUARE}3 3 2 0 0.5 0.5 0.5\n2 0 1\n3 1 2 0\n"),
        ("slashes.obj", f"mtllib absent.mtl\n{SQUARE_OBJ}vt 0 0\nf\t1/1 2//1 \\\n3/1/1 4"),
        ("relative.obj", f"{SQUARE_OBJ}f -4 -3 -2 -1\nv 9 9 9\n"),
        ("folders.obj", f"# from D:\\scans\\\nmtllib D:\\\n{SQUARE_OBJ}f 1 2 3 4\n"),
        ("decimal_commas.obj", SQUARE_OBJ.replace("0", "0,0") + "f 1 2 3 4\n"),
        ("decimal_commas.ply", SQUARE_PLY.replace(SQUARE, SQUARE.replace("0", "0,0"))),
        ("accent.ply", SQUARE_PLY.replace("flags", "Intensité")),
        (
            "list_first.ply",
            SQUARE_PLY.replace("uchar flags", "list uchar float uv").replace("9 4", "2 .5 .5 4"),
        ),
        ("strip.ply", SQUARE_PLY.replace("face", "tristrips").replace("4 0 1 2 3", "4 1 0 2 3")),
        ("windows.ply", "\ufeff" + SQUARE_PLY.replace("\n", "\r\n\r\n")),
    ],
)
def test_one_square_however_it_is_written(read, name, content):
    points = read(name, content)
    np.testing.assert_allclose(points, read("plain.off", SQUARE_OFF))
    np.testing.assert_allclose(points.mean(axis=0), [1, 1, 0], atol=0.05)


@pytest.mark.parametrize(("kind", "options"), EXPORTS)
def test_every_format_gives_the_same_points(read, kind, options):
    box = trimesh.creation.box((1, 2, 4))
    points = read(f"box.{kind[:3]}", box.export(file_type=kind, **options))
    np.testing.assert_allclose(points, read("plain.off", box.export(file_type="off")))
    np.testing.assert_allclose(np.abs(points / [0.5, 1, 2]).max(axis=1), 1)


@pytest.mark.parametrize(("kind", "options"), EXPORTS)
def test_a_cut_file_is_refused(read, kind, options):
    whole = trimesh.creation.icosphere(2).export(file_type=kind, **options)
    with pytest.raises(InputError, match=r"cut\.\w+: .*truncated"):
        read(f"cut.{kind[:3]}", whole[: len(whole) * 3 // 4 + 1])


def test_big_endian_ply_with_polygons(read, tmp_path):
    corners = [(0, 0, 0), (2, 0, 0), (2, 2, 0), (0, 2, 0)]
    vertices = np.array(corners, dtype=[(axis, "f4") for axis in "xyz"])
    faces = np.array([([0, 1, 2, 3],)], dtype=[("vertex_indices", "i4", (4,))])
    elements = [PlyElement.describe(vertices, "vertex"), PlyElement.describe(faces, "face")]
    PlyData(elements, byte_order=">").write(tmp_path / "mesh.ply")
    PlyData(elements[:1], byte_order=">").write(tmp_path / "cloud.ply")
    np.testing.assert_allclose(read_cloud(tmp_path / "mesh.ply"), read("plain.off", SQUARE_OFF))
    np.testing.assert_array_equal(read_cloud(tmp_path / "cloud.ply"), corners)


def test_a_file_without_faces_is_a_cloud(read):
    assert read("cloud.obj", SQUARE_OBJ).tolist() == [[0, 0, 0], [2, 0, 0], [2, 2, 0], [0, 2, 0]]


def test_scene_transforms_place_every_instance(read):
    scene = trimesh.Scene()
    for x in (10, 20):
        scene.add_geometry(
            trimesh.creation.box(), transform=trimesh.transformations.translation_matrix([x, 0, 0])
        )
    x = read("scene.glb", scene.export(file_type="glb"))[:, 0]
    assert (x.min(), x.max(), (x > 15).sum()) == (9.5, 20.5, 1024)


def test_binary_stl_whose_title_starts_with_solid(read):
    data = trimesh.creation.box().export(file_type="stl")
    assert np.abs(read("box.stl", b"solid box".ljust(80) + data[80:])).max() == 0.5


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.off", "", "empty"),
        ("a.off", "hello\n", "does not start with OFF"),
        ("a.off", f"OFF\n4000000000 1 0\n{SQUARE}", "declares 4,000,000,001"),
        ("a.off", f"OFF\n4 1 0\n{SQUARE}3 0 1 4\n", "beyond the 4"),
        ("a.off", f"OFF\n4 1 0\n{SQUARE}3 0 1 -1\n", "beyond the 4"),
        ("a.off", f"OFF\n4 1 0\n{SQUARE}3 0 1 1\n", "no area"),
        ("a.off", f"OFF\n4 1 0\n{SQUARE}4000000000 0 1 2\n", "corners in a face"),
        ("a.ply", SQUARE_PLY.replace("face 1", "face 4000000000"), "the limit is"),
        ("a.ply", SQUARE_PLY.replace("face 1", "face 4000000"), "too small"),
        ("a.stl", bytes(80) + b"\xff" * 54, "declares 4,294,967,295 triangles but holds 1"),
        ("a.glb", glb_with(buffers=[{"uri": "other.bin", "byteLength": 9}]), "another file"),
        ("a.glb", glb_with(extensionsRequired=["EXT_meshopt_compression"]), "needs EXT_meshopt"),
        ("a.obj", "v 1 2 3\nv 4 five 6\nv 7 8 9\n", "not numeric: 'v 4 five 6'"),
        ("a.glb", glb_with(accessors=[{"count": 10**8}]), "times the stored size"),
        ("a.fbx", "Kaydara", "unsupported extension '.fbx'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files_get_one_line_with_name_and_cause(read, name, content, cause):
    with pytest.raises(InputError, match=f"{name}: .*{cause}") as caught:
        read(name, content)
    assert "\n" not in str(caught.value)


def area_of(path):
    mesh = READERS[path.suffix](path)
    return area(mesh.vertices[mesh.triangles])


@pytest.mark.parametrize("first", range(8))
@pytest.mark.parametrize("kind", ["obj", "off"])
def test_a_concave_face_keeps_its_area_from_any_corner(tmp_path, kind, first):
    u = [(0, 0), (10, 0), (10, 10), (9, 10), (9, 1), (1, 1), (1, 10), (0, 10)]
    rows = [f"{x} {0.6 * y} {0.8 * y}" for x, y in u]
    corners = np.roll(np.arange(8), first)
    texts = {
        "obj": [*(f"v {row}" for row in rows), f"f {' '.join(map(str, corners + 1))}"],
        "off": ["OFF 8 1 0", *rows, f"8 {' '.join(map(str, corners))}"],
    }
    (path := tmp_path / f"u.{kind}").write_text("\n".join(texts[kind]) + "\n")
    assert area_of(path) == pytest.approx(28)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_binary_ply_with_accents_a_bool_and_strips(tmp_path, encoding):
    header = "ply\nformat binary_little_endian 1.0\ncomment März\nelement vertex 5\n"
    header += "".join(f"property float {axis}\n" for axis in "xyz") + "property bool größe\n"
    header += "element tristrips 1\nproperty list int int vertex_indices\nend_header\n"
    corners = [(0, 0, 0), (2, 0, 0), (0, 2, 0), (2, 2, 0), (0, 0, 1)]
    body = b"".join(struct.pack("<3f?", *corner, True) for corner in corners)
    body += struct.pack("<9i", 8, 0, 1, 2, 3, -1, 0, 1, 4)
    (path := tmp_path / "a.ply").write_bytes(header.encode(encoding) + body)
    assert area_of(path) == pytest.approx(5)


def test_text_stl_as_some_programs_write_it(read):
    text = trimesh.creation.box().export(file_type="stl_ascii")
    odd = text.replace("endsolid", "end solid").replace(".", ",")
    np.testing.assert_array_equal(read("odd.stl", odd), read("plain.stl", text))


@pytest.mark.parametrize("suffix", [s for s in SUFFIXES if s != ".bin"])
def test_no_reason_is_a_python_error(read, suffix):
    noise = np.random.default_rng(0).bytes(300)
    for content in (noise, b"{}", b"ply\nend_header\n", b"FIELDS\nDATA binary\n"):
        with pytest.raises(InputError) as caught:
            read(f"a{suffix}", content)
        assert not re.search(
            "Error|Exception|None|object|index|codec", str(caught.value).partition(": ")[2]
        )


def test_out_of_memory_is_not_called_damage(read, monkeypatch):
    monkeypatch.setitem(READERS, ".off", lambda path: np.empty(2**55))
    with pytest.raises(InputError, match="a.off: there is not enough memory"):
        read("a.off", SQUARE_OFF)
