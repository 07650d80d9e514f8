"""`pcl-kit segment`, with a stored model of format 1."""

import json
from pathlib import Path

import laspy
import numpy as np
import pytest
from plyfile import PlyData, PlyElement
from pypcd4 import Encoding, PointCloud
from typer.testing import CliRunner

from pcl_kit.cli import app
from pcl_kit.data.storeys import judge_storey
from pcl_kit.errors import InputError
from pcl_kit.finetuning.tuned import TunedModel
from pcl_kit.sorting.segmenting import segment
from pcl_kit.viz.colours import colours

MODEL = Path(__file__).parents[1] / "finetuning/saved/tuned-format-1"
FAR = [665_000, 5_648_000, 300]


@pytest.fixture(scope="module")
def room(rooms):
    rows = np.random.default_rng(0).permutation(len(rooms[3].xyz))[:15_000]
    return rooms[3].xyz[rows].astype(float), rooms[3].labels[rows]


def write_ply(path, xyz, *elements, options=None, **fields):
    fields = dict(zip("xyz", xyz.T, strict=True)) | fields
    records = np.rec.fromarrays([*fields.values()], names=[*fields])
    PlyData([PlyElement.describe(records, "vertex"), *elements], **options or {}).write(path)
    return path


def read(path):
    return PlyData.read(path)["vertex"] if path.suffix == ".ply" else laspy.read(path)


def xyz_of(points):
    return np.stack([np.asarray(points[axis]) for axis in "xyz"], axis=1)


def test_the_stored_model_still_labels_a_room(room):
    assert np.mean(TunedModel.load(MODEL).segment(room[0]) == room[1]) > 0.7  # half is wall


@pytest.mark.parametrize("options", [{"text": True}, {"byte_order": ">"}])
@pytest.mark.parametrize("ending", [".ply", ".laz"])
def test_a_ply_keeps_its_coordinates_order_and_fields(options, ending, room, tmp_path):
    xyz, rows = room[0] + FAR, np.arange(len(room[0]))
    fields = {"red": rows.astype("u1"), "intensity": rows / 7, "label": rows.astype("i4")}
    source = write_ply(tmp_path / "a.ply", xyz, options=options, **fields)
    arguments = ["segment", MODEL, source, "--out", out := tmp_path / f"b{ending}"]
    assert "floor" in CliRunner().invoke(app, list(map(str, arguments))).output
    found = read(out)
    assert abs(xyz_of(found) - xyz).max() < 1e-6 and np.mean(found["label"] == room[1]) > 0.7
    assert np.array_equal(found["scan_label"], rows)
    assert np.array_equal(found["scan_red"], fields["red"])
    assert np.array_equal(found["intensity" if ending == ".ply" else "scan_intensity"], rows / 7)
    assert np.allclose(
        found["green"].astype(int) % 256 / 255, colours(found["label"])[:, 1], atol=0.003
    )


@pytest.mark.parametrize("point_format", [1, 7])
def test_a_las_keeps_its_records_also_when_segmented_twice(point_format, room, tmp_path):
    header = laspy.LasHeader(point_format=point_format, version="1.4")
    header.offsets, header.scales = np.array(FAR, float), np.full(3, 0.001)
    header.vlrs.append(laspy.VLR("site", 7, "", b"datum"))
    las, rows = laspy.LasData(header), np.arange(len(room[0]))
    las.x, las.y, las.z = (room[0] + FAR).T
    las.intensity, las.classification, las.gps_time = rows, rows % 9, rows / 3
    las.write(tmp_path / "a.las")
    for source, out in (("a.las", "b.las"), ("b.las", "c.las"), ("a.las", "d.ply")):
        segment(MODEL, tmp_path / source, tmp_path / out)
        found = read(tmp_path / out)
        assert np.array_equal(xyz_of(found), xyz_of(las))
        for name in ("intensity", "classification", "gps_time"):
            assert np.array_equal(found[name], las[name])
    twice = read(tmp_path / "c.las")
    assert np.array_equal(twice.label, twice.scan_label)
    records = {vlr.user_id: vlr.record_data_bytes() for vlr in twice.vlrs}
    assert records["site"] == b"datum" and json.loads(records["pcl-kit"])[0] == "floor"


@pytest.mark.parametrize("encoding", ["ascii", "binary"])
def test_a_pcd_with_holes_in_millimetres_and_y_up(encoding, room, tmp_path):
    table = np.c_[room[0][:, [0, 2, 1]] * [1e3, 1e3, -1e3], np.arange(len(room[0]))]
    table[::10, :3] = np.nan
    PointCloud.from_xyzi_points(table).save(source := tmp_path / "a.pcd", Encoding(encoding))
    assert "Up axis: y\nUnit: mm" in segment(MODEL, source, tmp_path / "b.ply")
    found = read(tmp_path / "b.ply")
    assert np.array_equal(found["intensity"], table[:, 3]) and (found["label"][::10] == -1).all()
    assert np.mean(found["label"] == room[1]) > 0.65
    with pytest.raises(InputError, match="a.pcd: some points are not finite"):
        segment(MODEL, source, tmp_path / "b.las")


def test_a_mesh_keeps_its_faces(tmp_path):
    corners = np.array([[0, 0, 0], [4, 0, 0], [4, 4, 0], [0, 4, 0], [0, 0, 2.5], [4, 0, 2.5]])
    faces = np.array([([0, 1, 2, 3],), ([0, 1, 5, 4],)], [("vertex_indices", "i4", 4)])
    source = write_ply(tmp_path / "a.ply", corners, PlyElement.describe(faces, "face"))
    segment(MODEL, source, tmp_path / "b.ply")
    found = PlyData.read(tmp_path / "b.ply")
    assert np.array_equal(np.stack(found["face"]["vertex_indices"]), faces["vertex_indices"])
    assert found["vertex"]["label"][2:].tolist() == [0, 0, 1, 1]  # floor, then wall


def test_nothing_is_overwritten_and_odd_scans_are_refused(room, tmp_path):
    source = write_ply(tmp_path / "a.ply", room[0])
    feet = write_ply(tmp_path / "feet.ply", room[0] / 0.3048)
    before = source.read_bytes()
    for scan, out, options, message in (
        (source, source, {"overwrite": True}, "the scan itself"),
        (feet, source, {}, "add --overwrite"),
        (source, tmp_path / "b.txt", {}, "ends in .ply"),
        (feet, tmp_path / "b.ply", {}, "give its unit"),
        (source, tmp_path / "b.ply", {"unit": "miles"}, "must be auto or one of"),
    ):
        with pytest.raises(InputError, match=message):
            segment(MODEL, scan, out, **options)
    assert source.read_bytes() == before and len(list(tmp_path.iterdir())) == 2
    assert judge_storey(room[0] / 0.3048, unit="ft") == ("z", "ft")
    wide = np.random.default_rng(0).random((50_000, 3)) * [1000, 1000, 2.5]
    with pytest.raises(InputError, match="the limit is 20,000"):
        TunedModel.load(MODEL).segment(wide)
