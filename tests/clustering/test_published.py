from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
from sklearn.datasets import make_blobs

from pcl_kit import metrics
from pcl_kit.cache import cache_dir
from pcl_kit.clustering.features import FeatureBank, StoredBranches
from pcl_kit.clustering.joint import train_jointly
from pcl_kit.clustering.published import PublishedRun
from pcl_kit.clustering.self_labelling import HeadTraining, train_heads
from pcl_kit.device import device
from pcl_kit.errors import InputError
from pcl_kit.training import loop
from pcl_kit.training.profiles import FULL


def test_three_stages_find_three_easy_classes(three_classes, clouds, tiny):
    run = PublishedRun(clouds, 3, tiny)
    before = run.stage1[0].lift.weight.clone()
    assert metrics.accuracy(three_classes.labels, run.labels) > 0.85
    assert metrics.accuracy(three_classes.labels, run.stage3_labels) > 0.85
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


def test_the_loss_tells_a_head_that_found_the_clusters_from_those_that_did_not(tiny):
    x, y = make_blobs(200, 8, centers=10, cluster_std=1.5, random_state=0)
    x = torch.tensor(x - x.mean(0), dtype=torch.float32)
    settings = replace(tiny.heads, schedule=loop.Schedule(0, 50, 1e-2, min_steps=100))
    trained = train_heads(FeatureBank(x, x[None], x[None]), 10, settings)
    scores = [metrics.accuracy(y, labels) for labels in trained.labels_by_head]
    assert metrics.accuracy(y, trained.labels) > sum(scores) / len(scores) + 0.04


def test_our_stage_3_repairs_labels_that_were_corrupted(three_classes, clouds, tiny):
    run, truth = PublishedRun(clouds, 3, tiny), torch.tensor(three_classes.labels)
    corrupted = torch.where(torch.arange(60) % 5 == 0, (truth + 1) % 3, truth)
    run.reliable = corrupted
    assert metrics.accuracy(truth, corrupted) == 0.8 and metrics.accuracy(truth, run.labels) > 0.95


def test_the_full_profile_leaves_features_alone_and_trains_on_whole_pools():
    features = torch.rand(50, 2048) + 1
    assert torch.allclose(FULL.heads.whitening_for(features)(features), F.normalize(features))
    for pool, expected in ((FULL.heads.pool, [16] * 4), (50, [13, 13, 12, 12])):
        bank, sizes = FeatureBank(features, features[None], features[None]), []
        task = HeadTraining(StoredBranches(bank), 10, replace(FULL.heads, pool=pool)).to(device())
        task.loss = lambda logits, member, sizes=sizes: sizes.append(logits.shape[1])
        for step in range(4):
            task(step, loop.seeded_generator(step))
        assert sizes == expected


def test_stored_headings_get_no_quarter_turns(clouds, tiny):
    runs = (PublishedRun(clouds, 3, tiny, headings=name) for name in ("aligned", "stored"))
    assert [run.profile.encoder.strong.turn > 0 for run in runs] == [True, False]
