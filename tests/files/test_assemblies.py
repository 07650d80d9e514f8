import base64
import json
import sys
import zipfile

import DracoPy
import numpy as np
import pytest

from pcl_kit import read_cloud
from pcl_kit.data.solids import area
from pcl_kit.errors import InputError
from pcl_kit.files.formats import READERS

SQUARE = np.array([[0, 0, 0], [2, 0, 0], [2, 3, 0], [0, 3, 0]], np.float32)


def write_gltf(path, primitives, data=None, uri=None):
    data = data or SQUARE.tobytes()
    position = {"componentType": 5126, "count": 4, "type": "VEC3"}
    indices = {"componentType": 5125, "count": 6, "type": "SCALAR"}
    layout = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": primitives}],
        "accessors": [position | {"bufferView": 0}, position, indices][data != SQUARE.tobytes() :],
        "bufferViews": [{"buffer": 0, "byteLength": len(data)}],
        "buffers": [{"uri": uri or f"data:;base64,{base64.b64encode(data).decode()}"}],
    }
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(layout))
    return path


FAN = [{"attributes": {"POSITION": 0}, "mode": 6}, {"attributes": {}}]


def area_of(path):
    mesh = READERS[path.suffix](path)
    return area(mesh.vertices[mesh.triangles])


def test_fans_count_and_a_primitive_without_points_is_passed_over(tmp_path):
    assert area_of(write_gltf(tmp_path / "a.gltf", FAN)) == pytest.approx(6)


def test_a_gltf_opens_only_files_in_its_own_folder_or_below(tmp_path):
    (tmp_path / "model" / "my data").mkdir(parents=True)
    for file in ("private.bin", "model/my data/a.bin"):
        (tmp_path / file).write_bytes(SQUARE.tobytes())
    (tmp_path / "model" / "link.bin").symlink_to(tmp_path / "private.bin")
    path = tmp_path / "model" / "a.gltf"
    assert area_of(write_gltf(path, FAN, uri="my%20data/a.bin")) == pytest.approx(6)
    for uri in ("../private.bin", "%2E%2E/private.bin", str(tmp_path / "private.bin"), "link.bin"):
        with pytest.raises(InputError, match="own folder or below"):
            read_cloud(write_gltf(path, FAN, uri=uri))


def test_draco_is_decoded_or_its_extra_is_named(tmp_path, monkeypatch):
    packed = DracoPy.encode(SQUARE, np.array([[0, 1, 2], [0, 2, 3]]))
    extension = {"KHR_draco_mesh_compression": {"bufferView": 0, "attributes": {"POSITION": 0}}}
    primitive = {"attributes": {"POSITION": 0}, "indices": 1, "extensions": extension}
    path = write_gltf(tmp_path / "a.gltf", [primitive], packed)
    assert area_of(path) == pytest.approx(6, abs=0.01)
    with pytest.raises(InputError, match="Draco data are damaged"):
        read_cloud(write_gltf(tmp_path / "b.gltf", [primitive], packed[::-1]))
    monkeypatch.setitem(sys.modules, "DracoPy", None)
    with pytest.raises(InputError, match=r"needs DracoPy.*\[formats\]"):
        read_cloud(path)


def step_tetrahedron(unit):
    rows = []

    def add(entity):
        rows.append(f"#{len(rows) + 1}={entity};")
        return f"#{len(rows)}"

    def triple(values):
        return f"({','.join(f'{v:.1f}' for v in values)})"

    corners, faces = np.vstack([np.zeros(3), np.diag([10, 20, 30])]), []
    points = [add(f"CARTESIAN_POINT('',{triple(corner)})") for corner in corners]
    for face in ((0, 2, 1), (0, 1, 3), (0, 3, 2), (1, 2, 3)):
        a, b, c = corners[list(face)]
        axes = ",".join(add(f"DIRECTION('',{triple(v)})") for v in (np.cross(b - a, c - a), b - a))
        plane = add("PLANE(''," + add(f"AXIS2_PLACEMENT_3D('',{points[face[0]]},{axes})") + ")")
        loop = add(f"POLY_LOOP('',({','.join(points[i] for i in face)}))")
        bound = add(f"FACE_OUTER_BOUND('',{loop},.T.)")
        faces.append(add(f"FACE_SURFACE('',({bound}),{plane},.T.)"))
    solid = add("FACETED_BREP(''," + add(f"CLOSED_SHELL('',({','.join(faces)}))") + ")")
    length = add(f"(LENGTH_UNIT() NAMED_UNIT(*) SI_UNIT({unit},.METRE.))")
    space = add(
        f"(GEOMETRIC_REPRESENTATION_CONTEXT(3) GLOBAL_UNIT_ASSIGNED_CONTEXT(({length})) "
        "REPRESENTATION_CONTEXT('',''))"
    )
    shape = add(f"FACETED_BREP_SHAPE_REPRESENTATION('',({solid}),{space})")
    field = add("APPLICATION_CONTEXT('')")
    product = add("PRODUCT('a','a','',(" + add(f"PRODUCT_CONTEXT('',{field},'')") + "))")
    version = add(f"PRODUCT_DEFINITION_FORMATION('','',{product})")
    context = add(f"PRODUCT_DEFINITION_CONTEXT('',{field},'')")
    part = add(f"PRODUCT_DEFINITION('','',{version},{context})")
    owner = add(f"PRODUCT_DEFINITION_SHAPE('','',{part})")
    add(f"SHAPE_DEFINITION_REPRESENTATION({owner},{shape})")
    header = "FILE_DESCRIPTION((''),'2;1');FILE_NAME('','',(''),(''),'','','');"
    header += "FILE_SCHEMA(('AUTOMOTIVE_DESIGN'));"
    return "\n".join(
        ["ISO-10303-21;HEADER;", header, "ENDSEC;DATA;", *rows, "ENDSEC;END-ISO-10303-21;"]
    )


@pytest.mark.parametrize(("unit", "millimetres"), [(".MILLI.", 1), (".CENTI.", 10)])
def test_step_comes_in_millimetres_with_its_own_axes(tmp_path, unit, millimetres):
    (path := tmp_path / "a.step").write_text(step_tetrahedron(unit))
    assert area_of(path) == pytest.approx(900 * millimetres**2, rel=1e-4)
    assert read_cloud(path).max(0) / millimetres == pytest.approx([10, 20, 30], rel=0.1)


def test_a_zip_of_one_shape_is_that_shape_and_a_bomb_is_refused(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("folder/a.xyz", "1 2 3\n")
        archive.writestr("__MACOSX/folder/._a.xyz", "junk")
    assert read_cloud(path).tolist() == [[1, 2, 3]]
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("b.xyz", bytes(2**26 + 1))
    with pytest.raises(InputError, match="times the stored size"):
        read_cloud(path)
