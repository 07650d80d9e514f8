from dataclasses import replace

import numpy as np
import pytest
import torch

from pcl_kit import metrics
from pcl_kit.errors import InputError
from pcl_kit.finetuning.classification import Classification, held_out
from pcl_kit.finetuning.parts import PartSegmentation
from pcl_kit.finetuning.rooms import RoomSegmentation
from pcl_kit.finetuning.surveys import Survey
from pcl_kit.finetuning.training import best_rate, evaluate, fine_tune
from pcl_kit.finetuning.tuned import TunedModel
from pcl_kit.training.loop import Schedule
from pcl_kit.training.storage import load_backbone, save_backbone


@pytest.fixture(scope="module")
def brief(tiny):
    schedule = Schedule(0, 8, 1e-2, min_steps=40)
    plan = replace(tiny.downstream, classification=schedule, parts=schedule, rooms=schedule)
    return replace(tiny, downstream=replace(plan, part_points=128, frames=4))


def test_classification_generalises_and_test_labels_play_no_part(three_classes, brief):
    task, backbone = Classification(three_classes, brief), brief.backbone("dgcnn")
    assert evaluate(backbone, task)["accuracy"] > 90
    shifted = np.where(task.test, (task.labels + 1) % 3, task.labels)
    split = np.where(task.test, "test", "train").tolist()
    wrong = Classification(replace(three_classes, labels=shifted, split=split), brief)
    assert evaluate(backbone, wrong)["accuracy"] < 10
    assert np.bincount(task.examples(0.2, 0).labels).tolist() == [3, 3, 3]


def test_the_sources_split_is_kept_unless_it_has_one_side(three_classes):
    assert held_out(replace(three_classes, split=["test", "train", "val"] * 20)).sum() == 20
    assert held_out(replace(three_classes, split=["test"] * 60)).sum() == 15


@pytest.mark.parametrize("probe", [True, False])
def test_a_probe_leaves_the_weights_alone(probe, three_classes, brief):
    backbone, examples = (
        brief.backbone("dgcnn"),
        Classification(three_classes, brief).examples(1, 0),
    )
    network, _ = fine_tune(backbone, examples, Schedule(1, 16, 1e-2, 0.1, "adamw"), probe=probe)
    assert torch.equal(network.backbone.lift.weight, backbone.lift.weight) == probe


def bottles(shapes):
    return shapes.sample({"bottle": 20}).parts


def test_parts_are_learned_and_stay_within_their_class(three_classes, brief, tmp_path):
    task = PartSegmentation(three_classes, brief)
    network, _ = fine_tune(brief.backbone("pointnet2"), task.examples(1, 0), task.schedule)
    assert task.score(network)["instance mIoU"] > 55
    network.save(tmp_path)
    model, (cloud, *_), truth = TunedModel.load(tmp_path), three_classes.clouds, three_classes.parts
    said = model.parts(np.r_[[[np.nan] * 3], 1000 * cloud + 5e6])
    assert said[0] == -1 and np.mean(said[1:] == truth[0]) > 0.7
    assert set(model.parts(cloud, "bottle")) <= set(np.concatenate(bottles(three_classes)))
    with pytest.raises(InputError, match="labels parts, not shapes"):
        model.classify([cloud])
    unlabelled = PartSegmentation(three_classes, brief, "partnet").labels[0] == -1
    assert unlabelled.sum() == (three_classes.parts[0] == 0).sum()
    with pytest.raises(InputError, match="no part labels"):
        PartSegmentation(replace(three_classes, parts=None), brief)


def test_a_survey_gives_every_point_its_own_surroundings(rooms):
    survey, height = Survey(rooms[0], 2048), rooms[0].xyz[:, 2]
    above_middle = survey.sample(lambda clouds: clouds[..., 2:] * clouds.new_tensor([-1, 1]))
    assert np.mean(survey.vote(above_middle) == (height > 1.25)) > 0.98


def test_rooms_are_segmented_with_labels_and_without(rooms, brief):
    task, backbone = RoomSegmentation(rooms, brief), brief.backbone("pointnet2")
    assert evaluate(backbone, task)["accuracy"] > 55  # the commonest class is under half
    (clusters,) = task.cluster(backbone)
    assert len(clusters) == len(rooms[3].xyz) and len(set(clusters)) == len(task.classes)
    assert task.score_labels(task.name_clusters([(rooms[3].labels + 3) % 8]))["mIoU"] == 100
    with pytest.raises(InputError, match="labelled test room"):
        evaluate(backbone, RoomSegmentation(rooms[:3], brief))


def test_unlabelled_test_rooms_are_segmented_and_not_scored(rooms, brief):
    task = RoomSegmentation([*rooms, replace(rooms[0], split="test", labels=None)], brief)
    model, _ = fine_tune(brief.backbone("pointnet2"), task.examples(), task.schedule)
    assert np.mean(task.predict(model)[1] == rooms[0].labels) > 0.55
    assert task.score(model) == RoomSegmentation(rooms, brief).score(model)


def test_a_few_labelled_points_are_all_that_is_known_and_every_frame_has_its_own(rooms, brief):
    task = RoomSegmentation(rooms, brief)
    xyz = rooms[0].xyz[::3]
    task.train = [replace(rooms[0], xyz=xyz, labels=np.arange(len(xyz)))]
    few, other = (task.examples(seed=seed, each=20) for seed in (0, 1))
    known = few.labels[few.labels >= 0]
    assert 8 < len(known.unique()) <= 20 and not torch.isin(other.labels, known).any()
    heights = few.clouds[few.labels >= 0][:, 2] * 2 + 1.25
    assert np.allclose(heights, xyz[known, 2], atol=0.03)


def test_the_rate_is_chosen_without_the_test_data(three_classes, rooms, brief):
    task = Classification(three_classes, brief)
    trial = task.rehearsal()
    assert not (task.test & (trial.train | trial.test)).any()
    assert not (trial.train & trial.test).any()
    assert best_rate(brief.backbone("dgcnn"), task, [1e-9, 1e-2, 1e-8], each=5) == 1e-2
    trial = RoomSegmentation(rooms, brief).rehearsal()
    assert sorted(s.name for s in trial.train + trial.test) == [s.name for s in rooms[:3]]


def test_pace_slows_the_backbone_alone(three_classes, brief):
    backbone, examples = brief.backbone("dgcnn"), Classification(three_classes, brief).examples()
    step = Schedule(0, 16, 1e-2, cosine=False)
    full, slow = (fine_tune(backbone, examples, step, pace=pace)[0] for pace in (1, 0.1))
    moved = [model.backbone.lift.weight - backbone.lift.weight for model in (full, slow)]
    assert torch.allclose(0.1 * moved[0], moved[1], atol=1e-6) and moved[1].any()
    assert torch.equal(full.head[1].weight, slow.head[1].weight)


def test_a_classifier_is_saved_and_names_new_shapes(three_classes, brief, tmp_path):
    task = Classification(three_classes, brief)
    model, _ = fine_tune(brief.backbone("dgcnn"), task.examples(), task.schedule)
    model.save(tmp_path / "model"), save_backbone(model, tmp_path / "backbone")
    assert torch.equal(load_backbone(tmp_path / "backbone").lift.weight, model.backbone.lift.weight)
    again, new = TunedModel.load(tmp_path / "model"), three_classes.take(np.flatnonzero(task.test))
    said = again.classify([cloud[:, [0, 2, 1]] * [9, 9, -9] for cloud in new.clouds], up="y")
    assert again.classes == new.classes and np.mean(said == new.labels) > 0.85
    with pytest.raises(InputError, match="not a saved fine-tuned model"):
        TunedModel.load(tmp_path / "backbone")


def test_each_convention_equals_its_plain_definition():
    rng = np.random.default_rng(0)
    classes = [[rng.integers([[-1], [0]], 4, (2, 6)) for _ in range(n)] for n in (3, 5)]

    def ious(truth, said):
        truth, said = truth[truth >= 0], said[truth >= 0]
        pairs = [((truth == p) & (said == p), (truth == p) | (said == p)) for p in range(4)]
        return np.array([100 * a.sum() / b.sum() if b.any() else np.nan for a, b in pairs])

    counts = [np.stack([metrics.overlaps(*shape, 4) for shape in shapes]) for shapes in classes]
    each = [np.array([ious(*shape) for shape in shapes]) for shapes in classes]
    full_marks = [np.nan_to_num(iou, nan=100).mean(1) for iou in each]
    pooled = [np.nanmean(ious(*np.hstack(shapes))) for shapes in classes]
    assert np.isnan(np.vstack(each)).any()
    assert metrics.shapenetpart(counts) == pytest.approx(
        {
            "instance mIoU": np.hstack(full_marks).mean(),
            "class mIoU": np.mean([m.mean() for m in full_marks]),
        }
    )
    assert metrics.partnet(counts) == pytest.approx(
        {
            "part mIoU": np.mean(pooled),
            "shape mIoU": np.mean([np.nanmean(i, 1).mean() for i in each]),
        }
    )
    assert metrics.semantic(*np.hstack(classes[0]), 9)["mIoU"] == pytest.approx(pooled[0])


def test_only_shapenetpart_trains_on_its_validation_shapes(three_classes, brief):
    shapes = replace(three_classes, split=["train", "val", "test"] * 20)
    tasks = (PartSegmentation(shapes, brief, name) for name in ("partnet", "shapenetpart"))
    assert [len(task.examples(1, 0).clouds) for task in tasks] == [20, 40]
