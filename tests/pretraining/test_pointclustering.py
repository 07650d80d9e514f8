import math
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from pcl_kit import metrics
from pcl_kit.cache import cache_dir
from pcl_kit.clustering.published import PublishedRun
from pcl_kit.data.frames import random_frames
from pcl_kit.errors import InputError
from pcl_kit.models import BACKBONES
from pcl_kit.pretraining.instances import dbscan, frame_bank, pseudo_instances
from pcl_kit.pretraining.pointclustering import (
    invariance_losses,
    membership,
    pool_instances,
    pretrain_on_scenes,
    pretrain_on_shapes,
)


def test_losses_equal_the_talks_sums():
    torch.manual_seed(0)
    f, u = F.normalize(torch.randn(2, 9, 4), dim=2), F.normalize(torch.randn(2, 4, 4), dim=2)
    y = torch.randint(3, (2, 9))
    u[:, 3], y[:, 0] = 0, -1  # an absent prototype, and a noise point

    def loss(a, b):
        odds = [[math.exp(f[a, i] @ u[b, j] / 0.3) for j in range(3)] for i in range(9)]
        return np.mean([-math.log(odds[i][y[b, i]] / sum(odds[i])) for i in range(1, 9)])

    inner, cross = loss(0, 0) + loss(1, 1), loss(0, 1) + loss(1, 0)
    assert invariance_losses(f, u, y, 0.3).tolist() == pytest.approx([inner, cross], rel=1e-5)
    assert invariance_losses(f, u, y, 0.3, False).tolist() == pytest.approx([inner, 0], rel=1e-5)
    twice = [*range(9), 4]  # a weight of 2 is the same as a second copy
    weighted = invariance_losses(f, u, y, 0.3, weights=1 + torch.eye(9)[4])
    assert torch.allclose(weighted, invariance_losses(f[:, twice], u, y[:, twice], 0.3))
    assert invariance_losses(f, u, y * 0 - 1, 0.3).tolist() == [0, 0]


def test_pooling_is_each_instances_mean_direction():
    features, owner = torch.randn(6, 3), torch.tensor([2, 0, -1, 2, 0, 2])
    pooled = pool_instances(features, membership(owner))
    assert pooled.any(1).nonzero().flatten().tolist() == [0, 2]
    assert torch.allclose(pooled[2], F.normalize(features[[0, 3, 5]].mean(0), dim=0), atol=1e-6)


def test_setting_planes_apart_finds_the_true_objects(rooms):
    frames = list(random_frames(rooms, 2))

    def ari(find):
        pairs = ((f.scene.instance[f.rows], find(f.xyz, 0.1)) for f in frames)
        return np.mean([metrics.scores(*pair)["ARI"] for pair in pairs])

    assert ari(partial(pseudo_instances, facing=0)) > 0.7 > 0.4 > ari(dbscan)
    assert pseudo_instances(np.ones((3, 3)), 0.1).tolist() == [-1] * 3


def test_instances_are_computed_once(rooms, tiny):
    for change, entries in (({}, 1), ({"clusters": 3}, 1), ({"radius": 0.2}, 2)):
        frame_bank(rooms, replace(tiny.scenes, **change))
        assert len(list(cache_dir().glob("runs/frames-*"))) == entries


@pytest.mark.parametrize(
    ("changes", "active"),
    [
        ({}, [1, 1, 1, 1]),
        ({"cross_view": False}, [1, 0, 1, 0]),
        ({"instance_level": False}, [1, 1, 0, 0]),
        ({"point_level": False, "whole_frames": True}, [0, 0, 1, 1]),
    ],
)
def test_terms_switch_off(changes, active, rooms, tiny):
    settings = replace(tiny.scenes, schedule=tiny.scenes.schedule.shortened(0.4), **changes)
    rooms = rooms * 3  # enough frames for more than one cluster of them
    bank, backbone = frame_bank(rooms, settings), tiny.backbone("pointnet2")
    _, history = pretrain_on_scenes(backbone, bank, settings)
    assert (history.losses > 0).any(0).tolist() == active
    with pytest.raises(InputError, match="both off"):
        pretrain_on_scenes(
            backbone, bank, replace(settings, point_level=False, instance_level=False)
        )


@pytest.mark.parametrize("name", BACKBONES)
def test_every_backbone_learns_and_feeds_stage_2(name, rooms, clouds, tiny):
    settings = replace(tiny.scenes, schedule=tiny.scenes.schedule.shortened(2))
    trained, history = pretrain_on_scenes(
        tiny.backbone(name), frame_bank(rooms, settings), settings
    )
    assert history.losses[-4:, :2].mean() < 0.9 * history.losses[:2, :2].mean()
    run = PublishedRun(clouds, 3, tiny, backbone=trained)
    assert run.raw_features.plain.shape == (60, trained.width)
    assert len(run.stage2.labels.unique()) == 3


def test_normals_part_a_table_from_a_board_that_touches_it():
    grid = 0.04 * np.indices((15, 15, 1)).reshape(3, -1).T
    floor, table, board = 5 * grid, grid + [0, 0, 0.7], grid[:, [2, 1, 0]] + [0.6, 0, 0.3]
    xyz = np.r_[floor, table, board]
    joined, parted = (pseudo_instances(xyz, 0.1, facing)[[240, 465]] for facing in (0, 0.3))
    assert joined[0] == joined[1] >= 0 and parted[0] != parted[1] and parted.min() >= 0


def test_the_instance_level_waits_and_shapes_can_stand_in_for_frames(clouds, tiny):
    settings = replace(tiny.shapes, schedule=replace(tiny.shapes.schedule, epochs=12, batch=20))
    _, history = pretrain_on_shapes(tiny.backbone("dgcnn"), clouds, settings)
    assert (history.losses[:, 3] > 0).tolist() == [False] * 18 + [True] * 18
    assert history.losses[-6:, 1].mean() < 0.9 * history.losses[:3, 1].mean()
