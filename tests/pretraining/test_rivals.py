import math
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from pcl_kit.data.augment import Augmentation
from pcl_kit.errors import InputError
from pcl_kit.pretraining import point_contrast
from pcl_kit.pretraining.depth_contrast import queue_loss
from pcl_kit.pretraining.instances import frame_bank
from pcl_kit.pretraining.occo import visible
from pcl_kit.pretraining.rivals import RIVALS, pretrain_rival


def info_nce(query, keys, row):
    odds = [math.exp(query @ key / 0.3) for key in keys]
    return -math.log(odds[row] / sum(odds))


def test_the_contrastive_losses_equal_their_sums():
    torch.manual_seed(0)
    a, b = F.normalize(torch.randn(2, 5, 4), dim=2)
    plain = np.mean([info_nce(a[i], b, i) for i in range(5)])
    assert point_contrast.point_info_nce(3 * a, b, 0.3) == pytest.approx(plain, rel=1e-5)
    plain = np.mean([info_nce(a[0], b, 4), info_nce(a[1], b, 2)])
    with_empty = F.pad(b, (0, 0, 0, 3))
    assert queue_loss(a[:2], with_empty, torch.tensor([4, 2]), 0.3) == pytest.approx(
        plain, rel=1e-5
    )


def test_point_contrast_pairs_each_point_with_itself(rooms, tiny, monkeypatch):
    settings, pairs = replace(tiny.scenes, augment=Augmentation()), []
    task = RIVALS["PointContrast"](tiny.backbone("dgcnn"), frame_bank(rooms, settings), settings)
    task.project = torch.nn.Identity()
    monkeypatch.setattr(point_contrast, "shared", lambda network, clouds: clouds)
    monkeypatch.setattr(point_contrast, "point_info_nce", lambda *a: pairs.extend(a) or a[0].sum())
    task(0, torch.Generator())
    assert torch.equal(pairs[0], pairs[1]) and len(pairs[0].unique(dim=0)) > 100


def test_a_camera_sees_neither_through_a_surface_nor_behind_itself():
    points = torch.tensor([[1.0, 0.1, 0.1], [2, 0.2, 0.2], [2, 2, 0], [-0.5, 0.05, 0.05]])
    assert visible(points[None] + 3, torch.full((1, 3), 3)).tolist() == [[True, False, True, False]]


@pytest.mark.parametrize("method", RIVALS)
def test_each_rival_learns_and_changes_only_its_copy(method, rooms, tiny):
    settings = replace(tiny.scenes, schedule=tiny.scenes.schedule.shortened(8))
    start, bank = tiny.backbone("point_vit"), frame_bank(rooms, settings)
    trained, history = pretrain_rival(method, start, bank, settings)
    guessing = math.log(len(bank.clouds))  # DepthContrast's loss starts low, with an empty queue
    before = guessing if method == "DepthContrast" else history.losses[4:14].mean()
    assert history.losses[-15:].mean() < 0.95 * before
    assert not torch.equal(trained.embed.fourth.weight, start.embed.fourth.weight)


def test_point_mae_needs_a_transformer(rooms, tiny):
    with pytest.raises(InputError, match="needs a point_vit"):
        pretrain_rival(
            "Point-MAE", tiny.backbone("dgcnn"), frame_bank(rooms, tiny.scenes), tiny.scenes
        )
