from dataclasses import replace

import pytest
import torch

from pcl_kit import metrics
from pcl_kit.cache import cache_dir
from pcl_kit.clustering.joint import train_jointly
from pcl_kit.clustering.published import PublishedRun
from pcl_kit.clustering.self_labelling import train_heads
from pcl_kit.errors import InputError
from pcl_kit.training import loop
from pcl_kit.training.profiles import FULL


def test_three_stages_find_three_easy_classes(three_classes, clouds, tiny):
    run = PublishedRun(clouds, 3, tiny)
    before = run.stage1[0].lift.weight.clone()
    assert metrics.accuracy(three_classes.labels, run.labels) > 0.85
    assert run.stage2.losses[run.stage2.best] == run.stage2.losses.min()
    assert torch.equal(run.stage1[0].lift.weight, before)
    assert not torch.equal(run.stage3[0].encoder[0].lift.weight, before)


def test_fewer_shapes_than_a_batch_or_a_neighbourhood(clouds, tiny):
    run = PublishedRun(clouds[:3], 3, tiny)
    assert run.stage3[1].losses.isfinite().all() and run.labels.shape == (3,)


def test_impossible_requests_are_named(clouds, tiny):
    run = PublishedRun(clouds, 3, tiny)
    with pytest.raises(InputError, match="2 shapes cannot fill 3 clusters"):
        train_heads(run.features, 3, replace(tiny.heads, pool=2))
    with pytest.raises(InputError, match="no shape has a reliable label"):
        train_jointly(run.stage1[0], clouds, torch.full((60,), -1), tiny.encoder, tiny.joint)


def test_the_full_profile_builds_the_papers_sizes_and_steps(clouds):
    one_step = loop.Schedule(0, 2, 1e-4)
    profile = replace(
        FULL,
        encoder=replace(FULL.encoder, points=64),
        pretraining=replace(FULL.pretraining, schedule=one_step, image_size=32),
        heads=replace(FULL.heads, schedule=one_step, copies=1),
        joint=replace(FULL.joint, schedule=one_step),
    )
    network, history = PublishedRun(clouds[:10], 10, profile).stage3
    assert [w.shape[1:] for w in network.head.weights] == [(2048, 512), (512, 256), (256, 10)]
    assert history.losses.isfinite().all()


@pytest.mark.parametrize(
    "change",
    [
        {"overlap": False},
        {"temperature": 0.2},
        {"branches": ("strong", "weak")},
        {"frozen": False, "schedule": loop.Schedule(2, 16, 3e-3)},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_variant_changes_stage_2_and_shares_stage_1(change, clouds, tiny):
    heads = replace(tiny.heads, schedule=change.get("schedule", loop.Schedule(5, 16, 3e-3)))
    run = PublishedRun(clouds, 3, replace(tiny, heads=heads))
    varied = run.varied(heads=change)
    assert not torch.equal(run.stage2.history.losses, varied.stage2.history.losses)
    assert len(list(cache_dir().glob("runs/crosspoint-*"))) == 1
    same = torch.equal(varied.encoder[0].lift.weight, run.stage1[0].lift.weight)
    assert same == change.get("frozen", True)
