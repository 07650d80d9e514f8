"""The GPU against the CPU. `make gpu` runs these, then the benchmark."""

import copy

import pytest
import torch

from benchmarks.textbook import TextbookDGCNN
from pcl_kit import PointCluster, metrics, ops
from pcl_kit.finetuning.rooms import RoomSegmentation
from pcl_kit.finetuning.training import evaluate
from pcl_kit.models import BACKBONES, DGCNN
from pcl_kit.pretraining.instances import frame_bank
from pcl_kit.pretraining.pointclustering import pretrain_on_scenes

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def assert_close(found, expected, networks):
    (found.square().sum()).backward(), expected.square().sum().backward()
    a, b = (torch.cat([p.grad.flatten().cpu() for p in n.parameters()]) for n in networks)
    assert (found.cpu() - expected.cpu()).norm() < 1e-2 * expected.norm().item()
    assert (a - b).norm() < 5e-2 * b.norm()


def test_dgcnn_equals_the_textbook_form(clouds):
    ours, batch = DGCNN().cuda().double(), clouds[:4].cuda().double()
    textbook = TextbookDGCNN(ours)
    assert_close(ours(batch), textbook(batch), (ours, textbook))


@pytest.mark.parametrize("name", BACKBONES)
def test_backbones_equal_the_cpu(name, clouds, tiny):
    on_gpu = tiny.backbone(name)
    on_cpu = copy.deepcopy(on_gpu).cpu()
    assert_close(on_gpu.per_point(clouds.cuda()), on_cpu.per_point(clouds), (on_gpu, on_cpu))


def test_distances_stay_in_float32_under_autocast(clouds):
    exact = ops.knn(clouds.cuda(), 10).sort().values
    with torch.autocast("cuda"):
        assert torch.equal(ops.knn(clouds.cuda(), 10).sort().values, exact)


@pytest.mark.parametrize("recipe", ["fused", "published"])
def test_recipes(recipe, three_classes, tiny):
    found = PointCluster(3, recipe=recipe, profile=tiny).fit_predict(three_classes.clouds)
    assert metrics.accuracy(three_classes.labels, found) > 0.8


def test_pretraining_then_fine_tuning(rooms, tiny):
    bank = frame_bank(rooms[:3], tiny.scenes)
    backbone, _ = pretrain_on_scenes(tiny.backbone("sr_unet"), bank, tiny.scenes)
    assert evaluate(backbone, RoomSegmentation(rooms, tiny))["accuracy"] > 50
