import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from pcl_kit.data.prepare import UP_AXES, prepare
from pcl_kit.errors import InputError


def gap(a, b):
    return torch.cdist(a, b).amin(2).mean(1)


def test_heading_unit_and_origin_do_not_matter(collection):
    chairs = collection.sample({"chair": 12}).clouds
    turn = Rotation.from_euler("z", 77, degrees=True).as_matrix()
    moved = [1000 * chair.astype(float) @ turn + 5e6 for chair in chairs]
    a, b = prepare(chairs, 512, "z"), prepare(moved, 512, "z")
    assert gap(a.points, b.points).max() < 0.02
    assert torch.allclose(1000 * a.sizes, b.sizes, rtol=0.03)
    tops = a.points[..., 1].gather(1, a.points[..., 2].topk(20).indices)
    assert (tops.mean(1) > 0).all()  # backs are at the back


@pytest.mark.parametrize("up", UP_AXES)
def test_every_up_axis_is_undone_by_a_rotation(three_classes, up):
    order, signs = UP_AXES[up]
    matrix = np.eye(3)[:, order] * signs
    assert np.linalg.det(matrix) == 1
    assert matrix["xyz".index(up[-1]), 2] == (-1 if "-" in up else 1)
    stored = [cloud @ matrix.T for cloud in three_classes.clouds]
    found = prepare(stored, 256, up if "-" in up else "auto")
    assert found.up == up
    assert gap(found.points, prepare(three_classes.clouds, 256, "z").points).median() < 0.05


@pytest.mark.parametrize("n", [2, 12, 128, 5000])
def test_any_number_of_points_gives_distinct_points_in_the_unit_sphere(n):
    cloud = np.random.default_rng(0).normal(size=(n, 3))
    points = prepare([np.vstack([cloud, cloud, [np.nan] * 3])], 128, "z").points[0]
    assert len(points.unique(dim=0)) == 128
    assert points.norm(dim=1).max() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(
    ("clouds", "message"),
    [
        ([], "no clouds"),
        ("a/folder", "load_shapes"),
        (np.zeros((5, 3)), r"\(N, n, 3\)"),
        (np.zeros((2, 3, 50)), r"cloud 0 has shape \(3, 50\)"),
        ([np.eye(3), np.full((9, 3), 0.1)], "cloud 1 is one repeated point"),
        ([np.full((9, 3), np.nan)], "no finite point"),
        ([[["a", "b", "c"]]], "not an array of numbers"),
    ],
)
def test_bad_clouds_are_named(clouds, message):
    with pytest.raises(InputError, match=message):
        prepare(clouds, 64)


def test_headings_are_kept_only_if_they_agree(collection):
    rng = np.random.default_rng(0)
    facing_alike = prepare(collection.clouds, 256, "z").points.numpy()

    def headings(degrees):
        turns = Rotation.from_euler("z", np.resize(degrees, (len(facing_alike), 1)), degrees=True)
        return prepare(clouds := facing_alike @ turns.as_matrix(), 256, "z", "auto"), clouds

    kept, given = headings(30)
    assert kept.headings == "stored" and gap(kept.points, torch.tensor(given).float()).max() < 0.01
    for degrees in (rng.uniform(0, 360, 300), 90 * rng.integers(4, size=300)):
        assert headings(degrees)[0].headings == "aligned"
