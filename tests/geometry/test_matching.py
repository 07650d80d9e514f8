import numpy as np
import torch
from scipy.spatial.transform import Rotation

from pcl_kit.data.families import FAMILIES
from pcl_kit.data.prepare import prepare
from pcl_kit.data.solids import box, scatter
from pcl_kit.geometry.matching import best_matches
from pcl_kit.viz.pictures import lit


def test_a_resampled_turned_copy_finds_its_original():
    rng = np.random.default_rng(0)
    solids = [np.concatenate(sum(f(rng), [])) for f in FAMILIES for _ in range(3)]
    known = prepare([scatter(solid, 2000) for solid in solids], 512, "z").points
    turns = Rotation.random(10, 0).as_matrix()
    copies = [7 * scatter(s, 1500) @ turn for s, turn in zip(solids[::3], turns, strict=True)]
    found = [int(best_matches(c, known, 1)[0]) for c in prepare(copies, 512, "any").points]
    assert found == list(range(0, 30, 3))


def test_prepare_tells_the_rotation_that_it_made(three_classes):
    clouds = [cloud @ Rotation.random(1, 0).as_matrix()[0] for cloud in three_classes.clouds[:6]]
    prepared = prepare(clouds, 512, "y")
    for cloud, points, rotation in zip(clouds, prepared.points, prepared.rotations, strict=True):
        turned = torch.tensor(cloud - cloud.mean(0)).float() @ rotation
        assert torch.cdist(turned / turned.norm(dim=1).max(), points).amin(1).max() < 0.01


def test_a_lit_box_has_three_shades_and_an_outline():
    picture = lit(
        torch.tensor(np.random.default_rng(0).permutation(scatter(box((1, 1, 1)), 16000))).float(),
        128,
    )
    top, left, right = (
        picture[y : y + 8, x : x + 8].mean() for y, x in ((26, 60), (72, 36), (72, 92))
    )
    assert picture[0, 0] == 1 > top > left + 0.05 > right + 0.1 and picture[64].min() < 0.35
