from dataclasses import replace

import numpy as np
import pytest
import trimesh

from pcl_kit.data.frames import RADIUS, random_frames
from pcl_kit.data.scenes import load_scenes
from pcl_kit.errors import InputError

XYZ = np.random.default_rng(0).random((30, 3))


def test_written_scenes_load_with_their_split(rooms, tmp_path):
    for room in rooms:
        room.write(tmp_path / "flat")
    np.savez(tmp_path / "shapes.npz", points=np.zeros((2, 5, 3)))
    (loaded,) = load_scenes(tmp_path).values()
    assert [s.split for s in loaded] == ["train", "train", "train", "test"]
    assert np.array_equal(loaded[1].labels, rooms[1].labels)
    assert np.allclose(loaded[1].xyz, rooms[1].xyz - rooms[1].xyz.min(0), atol=1e-5)


def test_rescans_of_a_test_room_are_never_trained_on(tmp_path):
    for i in range(16):
        np.savez(tmp_path / f"{i}.npz", xyz=XYZ, labels=np.zeros((30, 1)), room=f"room{i // 2}")
    (tmp_path / "frames").mkdir()
    for i in range(8):
        np.savez(tmp_path / "frames" / f"{i}.npz", xyz=XYZ, room=f"room{i}", split="train")
    scenes = [scene for own in load_scenes(tmp_path).values() for scene in own]
    train, test = ({s.room for s in scenes if s.split == side} for side in ("train", "test"))
    assert len(test) == 2 and len(train) == 6


def test_plain_scans_and_survey_coordinates(tmp_path):
    trimesh.PointCloud(XYZ).export(tmp_path / "a.ply")
    np.savez(tmp_path / "far", xyz=np.vstack([XYZ + 5e6, [np.nan] * 3]), labels=np.arange(31))
    (scan,), (far,) = (next(iter(load_scenes(tmp_path / n).values())) for n in ("a.ply", "far.npz"))
    assert np.allclose(scan.xyz, far.xyz, atol=1e-5) and len(far.labels) == 30


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"xyz": XYZ.T}, "a.npz: xyz has shape"),
        ({"xyz": XYZ * 3000}, "a.npz: .* metres"),
        ({"xyz": XYZ, "labels": [0, 1]}, "a.npz: labels has shape"),
        ({"xyz": XYZ, "labels": np.arange(30), "classes": ["a"]}, "beyond its 1 classes"),
        ({"xyz": XYZ, "format_version": 9}, "newer pcl-kit"),
        ({"points": XYZ}, "no scene"),
    ],
)
def test_bad_scenes_are_named(arrays, message, tmp_path):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=message):
        load_scenes(tmp_path)


def test_frames_keep_their_points_rows_and_stand_on_the_floor(rooms):
    raised = replace(rooms[0], xyz=rooms[0].xyz + 7)
    for frame in random_frames([raised], 3):
        assert np.ptp(raised.xyz[frame.rows] - frame.xyz, axis=0).max() < 1e-4
        assert np.hypot(*frame.xyz[:, :2].T).max() <= RADIUS + 1e-4
        assert abs(frame.xyz[:, 2].min()) < 0.03
    assert len(list(random_frames([replace(raised, xyz=XYZ)], 3))) == 1


def test_scans_beside_scene_files_are_read_and_stay_with_their_room(tmp_path):
    np.savez(tmp_path / "a.npz", xyz=XYZ, room="hall", split="test")
    for name in "ab":
        trimesh.PointCloud(XYZ).export(tmp_path / f"{name}.ply")
    (scenes,) = load_scenes(tmp_path).values()
    assert [(s.room, s.split) for s in scenes] == [("hall", "test")] * 2 + [("b", "train")]
