import h5py
import numpy as np
import pytest

from pcl_kit.data.bundles import write_bundle
from pcl_kit.data.collection import Shapes
from pcl_kit.datasets.loading import load_shapes
from pcl_kit.errors import InputError
from pcl_kit.files import read_cloud

POINTS = np.random.default_rng(0).normal(size=(3, 20, 3))


def test_round_trip_pads_by_repeating(tmp_path):
    clouds = [np.eye(3, dtype=np.float32), POINTS[0, :6].astype(np.float32)]
    shapes = Shapes(
        clouds,
        ["a", "b"],
        labels=np.array([1, -1]),
        classes=["cup", "vase"],
        split=["train", "test"],
        parts=[np.array([7, 8, 9]), np.arange(6)],
        up="y",
    )
    write_bundle(shapes, tmp_path / "set.npz")
    back = load_shapes(tmp_path / "set.npz")
    assert [path.name for path in tmp_path.iterdir()] == ["set.npz"]
    assert (back.ids, back.classes, back.up) == (["a", "b"], ["cup", "vase"], "y")
    assert back.labels.tolist() == [1, -1] and back.split == ["train", "test"]
    assert back.parts[0].tolist() == [7, 8, 9, 7, 8, 9]
    np.testing.assert_allclose(back.clouds[0], np.tile(np.eye(3), (2, 1)) - 1 / 3, atol=1e-6)


def test_bad_rows_are_skipped_and_the_rest_stays_aligned(tmp_path):
    points = POINTS.copy()
    points[:, :, 0] = np.arange(20)
    points[1], points[2, :5] = 4, np.nan
    parts = np.tile(np.arange(20), (3, 1))
    np.savez(tmp_path / "set.npz", points=points, parts=parts, labels=[30, 20, 10], ids=list("aab"))
    shapes = load_shapes(tmp_path / "set.npz", n_points=8)
    assert shapes.ids == ["a#0", "b#2"]
    assert shapes.skipped == [("a#1", "holds one repeated point")]
    assert [shapes.classes[label] for label in shapes.labels] == ["30", "10"]
    for cloud, kept in zip(shapes.clouds, shapes.parts, strict=True):
        assert cloud.shape == (8, 3)
        np.testing.assert_allclose(cloud[:, 0], kept - kept.mean(), atol=1e-5)


def test_hdf5_with_the_published_names(tmp_path):
    with h5py.File(tmp_path / "set.h5", "w") as file:
        file["data"], file["label"] = POINTS, np.array([[1], [0], [1]], np.uint8)
        file["pid"], file["classes"] = np.ones((3, 20), int), ["cup", "Tür"]
    shapes = load_shapes(tmp_path / "set.h5")
    assert shapes.ids == ["set.h5#0", "set.h5#1", "set.h5#2"]
    assert shapes.class_sizes() == {"Tür": 2, "cup": 1} and shapes.parts[2].sum() == 20


def test_single_arrays(tmp_path):
    np.save(tmp_path / "normals.npy", np.hstack([POINTS[0], POINTS[1]]))
    np.save(tmp_path / "records.npy", np.rec.fromarrays(POINTS[0].T[::-1], names="Z,Y,X"))
    np.savez(tmp_path / "room.npz", xyz=POINTS[0], labels=np.zeros(20))
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(read_cloud(path), POINTS[0])
        assert load_shapes(path).labels is None
    np.save(tmp_path / "many.npy", POINTS)
    with pytest.raises(InputError, match="holds 3 clouds"):
        read_cloud(tmp_path / "many.npy")


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"points": np.ones((20, 2))}, r"wrong array shape \(20, 2\)"),
        ({"points": POINTS[0].T}, r"wrong array shape \(3, 20\)"),
        ({"points": POINTS, "labels": [1, 2]}, "of 'labels'"),
        ({"points": POINTS, "labels": [0.5, 1, 2]}, "neither whole numbers nor names"),
        ({"points": POINTS, "labels": [0, 1, 2], "classes": ["a"]}, "label 2 but only 1"),
        ({"points": POINTS, "format_version": 2}, "needs a newer pcl-kit"),
        ({"points": POINTS.astype(object)}, "pickled"),
        ({"cloud": POINTS}, "no array named 'points'"),
        ({"points": np.broadcast_to(np.uint8(0), (2**23, 3, 3))}, "times the stored size"),
    ],
)
def test_bad_bundles(tmp_path, arrays, cause):
    np.savez_compressed(tmp_path / "set.npz", **arrays)
    with pytest.raises(InputError, match=f"set.npz: .*{cause}"):
        load_shapes(tmp_path / "set.npz")


def test_npy_header_that_claims_more_than_the_file_holds(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (10**12, 3)}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(InputError, match="truncated: declares 12,000,000,000,000 bytes"):
        read_cloud(tmp_path / "a.npy")


def test_hdf5_links_and_empty_claims_are_refused(tmp_path):
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file["points"] = POINTS
    with h5py.File(tmp_path / "link.h5", "w") as file:
        file["points"] = h5py.ExternalLink(str(tmp_path / "other.h5"), "points")
    with h5py.File(tmp_path / "raw.h5", "w") as file:
        file.create_dataset("points", (4, 3), "f4", external=[(tmp_path / "other.h5", 0, 48)])
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        file.create_dataset("points", (10**6, 10**6, 3), "f4", chunks=True)
    for name, cause in [("link", "elsewhere"), ("raw", "elsewhere"), ("huge", "the limit is")]:
        with pytest.raises(InputError, match=cause):
            load_shapes(tmp_path / f"{name}.h5")
