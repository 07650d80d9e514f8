"""Every stage away from the CPU: on CUDA with `make gpu`, and on the stand-in in every test run."""

import copy
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from benchmarks import cases, memory, stand_in
from benchmarks.textbook import TextbookDGCNN
from pcl_kit import PointCluster, metrics, ops
from pcl_kit.clustering import baselines
from pcl_kit.clustering.published import PublishedRun
from pcl_kit.data.bundles import write_bundle
from pcl_kit.device import device
from pcl_kit.finetuning.classification import Classification
from pcl_kit.finetuning.parts import PartSegmentation
from pcl_kit.finetuning.rooms import RoomSegmentation
from pcl_kit.finetuning.training import evaluate, fine_tune
from pcl_kit.finetuning.tuned import TunedModel
from pcl_kit.fused import views
from pcl_kit.geometry import pose
from pcl_kit.models import BACKBONES, DGCNN
from pcl_kit.ops import recomputing
from pcl_kit.pretraining.crosspoint import pretrain
from pcl_kit.pretraining.instances import frame_bank
from pcl_kit.pretraining.pointclustering import pretrain_on_scenes, pretrain_on_shapes
from pcl_kit.pretraining.rivals import RIVALS, pretrain_rival
from pcl_kit.sorting import jobs
from pcl_kit.training import checkpoints
from pcl_kit.training.loop import Schedule
from pcl_kit.training.profiles import FULL
from pcl_kit.training.storage import load_backbone, save_backbone

pytestmark = pytest.mark.skipif(device().type == "cpu", reason="needs a GPU, or --stand-in")
stand_in_only = pytest.mark.skipif(device().type != stand_in.NAME, reason="reads the stand-in")
FEW = Schedule(0, 4, 3e-3, min_steps=3)


@pytest.fixture(scope="module")
def brief(tiny):
    stages = ("pretraining", "heads", "joint", "scenes", "shapes")
    changes = {stage: replace(getattr(tiny, stage), schedule=FEW) for stage in stages}
    plan = replace(tiny.downstream, classification=FEW, parts=FEW, rooms=FEW)
    return replace(tiny, downstream=plan, **changes)


def assert_close(found, expected, networks):
    found.square().sum().backward(), expected.square().sum().backward()
    a, b = (torch.cat([p.grad.flatten().cpu() for p in n.parameters()]) for n in networks)
    assert (found.cpu() - expected.cpu()).norm() < 1e-2 * expected.norm().item()
    assert (a - b).norm() < 5e-2 * b.norm()


def test_the_device_refuses_what_a_gpu_refuses():
    there = torch.ones(2, device=device())
    for mistake in (
        lambda: there + torch.ones(2),
        lambda: there.numpy(),
        lambda: np.asarray(there),
        lambda: torch.ones(2)[there.long()],
        lambda: torch.rand(2, device=device(), generator=torch.Generator()),
    ):
        with pytest.raises((RuntimeError, TypeError)):
            mistake()


@stand_in_only
def test_a_tensor_left_on_the_cpu_inside_a_recipe_is_caught(three_classes, brief, monkeypatch):
    arange = torch.arange
    forgetful = SimpleNamespace(**vars(torch) | {"arange": lambda n, device=None: arange(n)})
    monkeypatch.setattr(pose, "torch", forgetful)
    with pytest.raises(RuntimeError, match="two devices") as caught:
        PointCluster(3, profile=brief).fit(three_classes.clouds)
    assert "soft_grid" in [frame.name for frame in caught.traceback]


def test_dgcnn_equals_the_textbook_form(clouds):
    ours, batch = DGCNN().double().to(device()), clouds[:4].to(device()).double()
    textbook = TextbookDGCNN(ours)
    assert_close(ours(batch), textbook(batch), (ours, textbook))


@pytest.mark.parametrize("name", BACKBONES)
def test_backbones_equal_the_cpu(name, clouds, tiny):
    there, batch = tiny.backbone(name), clouds[:8]
    here = copy.deepcopy(there).cpu()
    assert_close(there.per_point(batch.to(device())), here.per_point(batch), (there, here))


@pytest.mark.skipif(device().type != "cuda", reason="the stand-in has no autocast")
def test_distances_stay_in_float32_under_autocast(clouds):
    exact = ops.knn(clouds.to(device()), 10).sort().values
    with torch.autocast("cuda"):
        assert torch.equal(ops.knn(clouds.to(device()), 10).sort().values, exact)


@pytest.mark.parametrize("recipe", ["fused", "published"])
def test_cluster_save_and_predict(recipe, three_classes, tiny, dino, tmp_path):
    write_bundle(three_classes, source := tmp_path / "shapes.npz")
    model = PointCluster("auto", recipe=recipe, profile=tiny, pretrained=dino)
    jobs.cluster(model, source, tmp_path / "first")
    assert metrics.scores(three_classes.labels, model.labels_)["NMI"] > 0.6
    jobs.predict(tmp_path / "first" / "model", source, tmp_path / "second")
    assert "a" in model.refine({model.questions(3)[0]: "a"}).names_
    assert len({table.read_text() for table in tmp_path.glob("*/assignments.csv")}) == 1


def test_untidy_collections(three_classes, tiny):
    shapes = cases.changed(cases.changed(three_classes, cases.with_strays, 0), cases.tumbled, 0)
    model = PointCluster(3, profile=tiny).fit(shapes.clouds)
    assert model.up_ == "any" and metrics.accuracy(shapes.labels, model.labels_) > 0.8
    assert np.array_equal(model.predict(shapes.clouds), model.labels_)
    old = PointCluster.load(folder := Path(__file__).parent / "estimator/saved/fused-format-1")
    with np.load(folder / "expected.npz") as expected:
        assert np.array_equal(old.predict(expected["points"]), expected["labels"])


def test_ablations_baselines_and_image_files(clouds, brief, tmp_path):
    run = PublishedRun(clouds, 3, brief)
    assert run.encoder(clouds[:2].to(device())).shape == (2, brief.heads.width)
    for change in ({"frozen": False}, {"overlap": False, "temperature": 0.2}):
        assert run.varied(heads=change).labels.shape == (60,)
    features = [*baselines.learned_features(clouds, brief).values(), baselines.occupancy(clouds)]
    assert all(np.isfinite(f.numpy()).all() for f in features)
    Image.new("L", (8, 8)).save(file := tmp_path / "a.png")
    history = pretrain(clouds, brief.encoder, brief.pretraining, 0, [[file]] * 60)[1]
    assert history.losses.isfinite().all()


@pytest.mark.parametrize("name", BACKBONES)
def test_pretraining_then_every_task(name, rooms, three_classes, brief, tmp_path):
    bank = frame_bank(rooms[:3], brief.scenes)
    save_backbone(pretrain_on_scenes(brief.backbone(name), bank, brief.scenes)[0], tmp_path)
    backbone, few = load_backbone(tmp_path), three_classes.take(np.arange(12))
    segmentation = RoomSegmentation(rooms, brief)
    for task in (Classification(few, brief), PartSegmentation(few, brief), segmentation):
        assert np.isfinite(list(evaluate(backbone, task, probe=name == "dgcnn").values())).all()
    assert len(segmentation.cluster(backbone)[0]) == len(rooms[3].xyz)


def test_rivals_shapes_and_a_kept_model(rooms, three_classes, clouds, brief, tmp_path):
    bank, backbone = frame_bank(rooms[:3], brief.scenes), brief.backbone("point_vit")
    histories = [pretrain_rival(method, backbone, bank, brief.scenes)[1] for method in RIVALS]
    histories.append(pretrain_on_shapes(backbone, clouds[:8], brief.shapes)[1])
    assert all(history.losses.isfinite().all() for history in histories)
    examples = RoomSegmentation(rooms, brief).examples(each=20)
    fine_tune(backbone, examples, FEW, pace=0.1)[0].save(tmp_path)
    assert TunedModel.load(tmp_path).segment(rooms[3].xyz).shape == rooms[3].labels.shape
    model, _ = fine_tune(backbone, Classification(three_classes, brief).examples(each=2), FEW)
    assert model.classify(three_classes.clouds[:5]).shape == (5,)


def test_dinov2_gets_large_batches(clouds, dino, monkeypatch):
    look, batches = views._look, []
    monkeypatch.setattr(views, "_look", lambda *a, **k: batches.append(len(a[1])) or look(*a, **k))
    views.view_features(clouds, 28, dino)
    assert batches == [60]


@stand_in_only
def test_the_host_never_waits_within_a_step(brief):
    waits = {name: memory.measure(build)["waits"] for name, build in memory.stages(brief).items()}
    # The number of voxels depends on the data, so SR-UNet has to ask for it.
    assert {name.partition("-")[2] for name in waits if waits[name]} == {"sr_unet"}


@stand_in_only
def test_the_loop_waits_only_to_save(clouds, brief, monkeypatch):
    monkeypatch.setattr(checkpoints, "CHECKPOINT_SECONDS", 1e9)
    waits = []
    for steps in (2, 6):
        settings = replace(brief.pretraining, schedule=replace(FEW, min_steps=steps))
        stand_in.METER.waits = 0
        pretrain(clouds, brief.encoder, settings)
        waits.append(stand_in.METER.waits)
    assert waits[0] == waits[1] > 0


@stand_in_only
@pytest.mark.parametrize(
    "stage", ["pointclustering-pointnet2", "pointclustering-point_vit", "classification-pointnet2"]
)
def test_the_largest_stages_fit_in_12_gb(stage, monkeypatch):
    """At a sixteenth of the batch. `python -m benchmarks.memory` takes every stage in full."""
    monkeypatch.setattr(recomputing, "LARGE", recomputing.LARGE // 16)
    used = memory.measure(memory.stages(memory.with_batches(FULL, 16))[stage])
    assert 1 < used["weights"] + 16 * used["step"] < 12
