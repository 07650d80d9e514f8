import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from benchmarks.cases import with_ground, with_strays, with_zero_returns
from pcl_kit.data.solids import box, lathe, scatter
from pcl_kit.data.thinning import prepare_cloud
from pcl_kit.geometry.cleaning import ground, is_room, strays
from pcl_kit.geometry.patches import normals, own_axes, patches


def test_clean_shapes_are_left_alone(collection):
    assert np.mean([strays(c).any() or ground(c).any() for c in collection.clouds]) < 0.03


def test_a_thin_part_a_second_body_and_a_cones_base_stay():
    body = scatter(box((1, 1, 1)), 1000)
    wire = np.linspace([0, 0, 1], [0, 0, 3], 9)
    assert not strays(np.vstack([body, wire])).any()
    assert strays(np.vstack([body, wire[-1]])).tolist() == [False] * 1000 + [True]
    assert not strays(np.vstack([body, body[:100] / 3 + 4])).any()
    assert not strays(np.resize(body[:300], (1024, 3))).any()  # padded by repeating
    assert not ground(scatter(lathe([0, 1, 0], [0, 0, 0.7]), 1000)).any()
    assert not ground(scatter(lathe([1, 0.5, 0], [0, 0.09, 0.09]), 1000)).any()  # a flat thing


@pytest.mark.parametrize(
    ("spoil", "find", "least"),
    [(with_strays, strays, 0.85), (with_zero_returns, strays, 1), (with_ground, ground, 0.9)],
)
def test_added_points_are_found(spoil, find, least, three_classes):
    rng = np.random.default_rng(0)
    found = [find(spoil(cloud, rng)) for cloud in three_classes.clouds]
    assert np.mean([mask[512:].mean() for mask in found]) >= least
    assert np.mean([mask[:512].mean() for mask in found]) < 0.05


def test_zero_returns_do_not_cost_a_survey_its_precision(three_classes):
    cloud = three_classes.clouds[0].astype(float)
    stored = prepare_cloud(np.vstack([cloud + 5e6, np.zeros((400, 3))]), 2048)[0]
    assert np.allclose(stored[~strays(stored)], cloud - cloud.mean(0), atol=1e-5)


def test_rooms_are_told_from_objects(rooms, collection):
    assert all(is_room(room.xyz * unit) for room in rooms for unit in (1, 1000))
    assert np.mean([is_room(cloud) for cloud in collection.clouds]) < 0.2


def test_patches_and_normals_equal_the_plain_version(clouds):
    cloud = clouds[0].double()
    around = cloud[torch.cdist(cloud, cloud).topk(16, largest=False).indices]
    expected = torch.stack([points.T.cov() for points in around])
    expected /= expected.diagonal(0, 1, 2).sum(1)[:, None, None]
    assert torch.allclose(covariance := patches(cloud[None])[1][0], expected, atol=1e-6)
    spreads, axes = torch.linalg.eigh(expected)
    flat = spreads[:, 0] < 0.3 * spreads[:, 1]
    assert flat.any() and (normals(covariance) * axes[..., 0]).sum(1)[flat].abs().min() > 0.99


def test_own_axes_undo_any_rotation_of_a_box():
    rotations = torch.tensor(Rotation.random(8, 0).as_matrix()).float()
    axes = own_axes(torch.tensor(scatter(box((1, 0.9, 0.4)), 1024)).float() @ rotations)
    assert (rotations @ axes).abs().amax(2).min() > 0.999
    assert torch.allclose(axes.det(), torch.ones(8), atol=1e-4)
