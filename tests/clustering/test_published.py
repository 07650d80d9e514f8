from dataclasses import replace

import pytest
import torch

from pcl_kit import metrics
from pcl_kit.clustering.features import encode
from pcl_kit.clustering.heads import HeadTraining, train_heads
from pcl_kit.clustering.joint import JointTraining, train_jointly
from pcl_kit.clustering.published import PublishedRun
from pcl_kit.errors import InputError
from pcl_kit.finetuning.classification import train_classifier
from pcl_kit.pretraining.crosspoint import CrossPoint
from pcl_kit.training import loop
from pcl_kit.training.profiles import FULL


def test_three_stages_find_three_easy_classes(three_classes, clouds, tiny):
    run = PublishedRun(clouds, 3, tiny)
    before = run.stage1[0].lift.weight.clone()
    assert metrics.accuracy(three_classes.labels, run.labels) > 0.9
    assert run.stage2.losses[run.stage2.best] == run.stage2.losses.min()
    assert torch.equal(run.stage1[0].lift.weight, before)
    assert not torch.equal(run.stage3[0].encoder[0].lift.weight, before)


@pytest.mark.parametrize("stage", [CrossPoint, HeadTraining, JointTraining])
def test_a_killed_stage_resumes_to_the_same_weights(stage, clouds, tiny, monkeypatch, tmp_path):
    heads = replace(tiny.heads, schedule=loop.Schedule(3, 16, 3e-3), pool=60)  # dies within a pool
    profile = replace(tiny, heads=heads)
    expected = PublishedRun(clouds, 3, profile).stage3[0].state_dict()
    monkeypatch.setenv("PCL_KIT_CACHE", str(tmp_path))
    forward, steps = stage.forward, []

    def dies_once(self, step, generator):
        steps.append(step)
        monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0 if len(steps) < 7 else 30)
        if len(steps) == 7:
            raise KeyboardInterrupt
        return forward(self, step, generator)

    monkeypatch.setattr(stage, "forward", dies_once)
    with pytest.raises(KeyboardInterrupt):
        PublishedRun(clouds, 3, profile).labels  # noqa: B018
    resumed = PublishedRun(clouds, 3, profile).stage3[0].state_dict()
    assert steps[:9] == [0, 1, 2, 3, 4, 5, 6, 6, 7]
    assert all(torch.equal(resumed[name], expected[name]) for name in expected)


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


def test_the_supervised_reference_generalises(three_classes, clouds, tiny):
    labels = torch.tensor(three_classes.labels)
    network, _ = train_classifier(clouds[:45], labels[:45], tiny)
    assert (encode(network, clouds[45:], 64).argmax(1) == labels[45:]).float().mean() > 0.9
