import json
import struct
import zlib

import numpy as np
import plyfile
import pytest

QUARTER_TURN_AND_LIFT = "0 -1 0 0  1 0 0 0  0 0 1 10  0 0 0 1"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "scenes"


def read(path):
    with np.load(path) as file:
        return {key: file[key].tolist() for key in file}


def test_s3dis_room(root, out, write, script):
    objects = root / "Stanford3dDataset_v1.2/Area_5/office_1/Annotations"
    write(objects / "ceiling_1.txt", b"1 2 6 9.0 8.0 7.0\r\n1 2 6 103.0\x100 8 7\r\n1 2 6 1\x002 3")
    write(objects / "stairs_1.txt", "2 2 3 1 2 3\n\n")
    write(objects / "wall_3.txt", "-1 4 3 0 0 255\n1 4.5 3 0 0 255\n")
    write(objects / "wall_3 (1).txt", "-1 4 3 0 0 255\n")
    write(root / "Stanford3dDataset_v1.2/Area_1/WC_1/Annotations/floor_1.txt", "0 0 0 1 1 1")
    write(root / "Stanford3dDataset_v1.2/Area_1/WC_2/Annotations/floor_1.txt", "")

    result = script("s3dis", "--source", root, "--out", out)

    room = read(out / "Area_5_office_1.npz")
    assert room["xyz"] == [[2, 0, 3], [3, 0, 0], [0, 2, 0], [2, 2.5, 0]]
    assert room["rgb"][0] == [9, 8, 7] and room["instance"] == [1, 2, 3, 3]
    assert [room["classes"][label] for label in room["labels"][:3]] == [
        "ceiling",
        "clutter",
        "wall",
    ]
    assert (room["room"], room["split"], room["format_version"]) == ("Area_5_office_1", "test", 1)
    assert "dropped 2 damaged" in result.err and "ignored wall_3 (1).txt" in result.err
    assert "Wrote 2 scenes (test: 1, train: 1)" in result.out and "skipped 1" in result.out

    assert "--overwrite" in script("s3dis", "--source", root, "--out", out).error
    script("s3dis", "--source", root, "--out", out, "--overwrite", "--test-area", 1)
    assert read(out / "Area_1_WC_1.npz")["split"] == "test"


def test_two_copies_of_a_room_are_refused(root, out, write, script):
    for release in ("aligned", "plain"):
        write(root / release / "Area_1/WC_1/Annotations/floor_1.txt", "0 0 0 1 1 1")
    assert "Area_1_WC_1 2 times" in script("s3dis", "--source", root, "--out", out).error


def write_mesh(path, red, labels=None):
    fields = [(axis, "f4") for axis in "xyz"] + [(c, "u1") for c in ("red", "green", "blue")]
    vertices = np.zeros(4, fields + ([("label", "u2")] if labels else []))
    vertices["x"], vertices["red"] = range(4), red
    if labels:
        vertices["label"] = labels
    faces = np.array([([0, 1, 2],)], [("vertex_indices", "i4", 3)])
    elements = [plyfile.PlyElement.describe(*e) for e in [(vertices, "vertex"), (faces, "face")]]
    path.parent.mkdir(parents=True, exist_ok=True)
    plyfile.PlyData(elements).write(path)


def test_scannet_meshes(root, out, write, script):
    scan = root / "scans/scene0217_00"
    write_mesh(scan / "scene0217_00_vh_clean_2.ply", red=7)
    write_mesh(scan / "scene0217_00_vh_clean_2.labels.ply", red=200, labels=[1, 39, 22, 149])
    write(scan / "scene0217_00.txt", f"axisAlignment = {QUARTER_TURN_AND_LIFT}\nsceneType = Office")
    write(scan / "scene0217_00_vh_clean_2.0.010000.segs.json", '{"segIndices": [5, 8, 6, 9]}')
    twice = [{"segments": [5, 6]}, {"segments": [8]}] * 2
    write(scan / "scene0217_00.aggregation.json", json.dumps({"segGroups": twice}))
    write_mesh(root / "scans_test/scene0707_00/scene0707_00_vh_clean_2.ply", red=1)
    write_mesh(root / "scans/scene0001_01/scene0001_01_vh_clean_2.ply", red=1)
    write(root / "scans/scene0002_00/scene0002_00_vh_clean_2.ply", "ply\nformat")

    result = script("scannet", "--source", root, "--out", out)

    scene = read(out / "scene0217_00.npz")
    assert scene["xyz"] == [[0, y, 10] for y in range(4)] and scene["rgb"] == [[7, 0, 0]] * 4
    assert (scene["labels"], scene["instance"]) == ([0, 19, -1, -1], [1, 2, 1, 0])
    assert (scene["room"], scene["split"]) == ("scene0217", "val")
    assert "labels" not in read(out / "scene0707_00.npz")
    assert "(test: 1, train: 1, val: 1)" in result.out and "skipped 1" in result.out
    assert "scene0001_01: no labels" in result.err and "scene0002_00" in result.err


def recording(heights, compress=zlib.compress, codec=1):
    """A 3x2 depth camera that looks along z from the given heights and sees two pixels."""
    intrinsics = np.array([[2, 0, 1, 0], [0, 4, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    matrices = np.array([np.eye(4) * 9, np.eye(4), intrinsics, np.eye(4)], "<f4")
    data = struct.pack("<IQ", 4, 6) + b"sensor" + matrices.tobytes()
    data += struct.pack("<iiIIIIfQ", 2, codec, 12, 8, 3, 2, 1000, len(heights))
    depth = compress(np.array([[1000, 0, 0], [0, 0, 2000]], "<u2").tobytes())
    for height in heights:
        pose = np.eye(4, dtype="<f4")
        pose[2, 3] = height
        data += pose.tobytes() + struct.pack("<4Q", 0, 0, 4, len(depth)) + b"jpeg" + depth
    return data


@pytest.mark.parametrize(("compress", "codec"), [(zlib.compress, 1), (bytes, 0)])
def test_scannet_frames(root, out, write, script, compress, codec):
    scan = root / "scene0000_00"
    write(scan / "scene0000_00.sens", recording([0, 1, -np.inf, 3, 4], compress, codec))
    write(scan / "scene0000_00.txt", f"axisAlignment = {QUARTER_TURN_AND_LIFT}\nnumDepthFrames = 9")

    script("scannet", "--source", scan, "--out", out, "--frames", "--every", 2)

    assert [path.stem[-6:] for path in sorted(out.iterdir())] == ["000000", "000004"]
    frame = read(out / "scene0000_00_000004.npz")
    assert frame["xyz"] == [[0, -0.5, 15], [-0.5, 1, 16]]
    assert (frame["room"], frame["split"]) == ("scene0000", "train")


def test_broken_recordings_keep_their_whole_frames(root, out, write, script):
    write(root / "scene0000_00/scene0000_00.sens", recording([0, 1])[:-3])
    write(root / "scene0001_00/scene0001_00.sens", struct.pack("<IQ", 4, 2**60))
    write(root / "scene0002_00/scene0002_00.sens", recording([0], codec=2))
    write(root / "scene0003_00/scene0003_00.sens", recording([0], compress=bytes))

    result = script("scannet", "--source", root, "--out", out, "--frames", "--every", 1)

    assert [path.name for path in out.iterdir()] == ["scene0000_00_000000.npz"]
    assert result.err.count("cut short") == 2 and "codec 2" in result.err
    assert "skipped 4" in result.out
