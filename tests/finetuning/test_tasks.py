from dataclasses import replace

import numpy as np
import pytest
import torch

from pcl_kit import metrics
from pcl_kit.errors import InputError
from pcl_kit.finetuning.classification import Classification, held_out
from pcl_kit.finetuning.parts import PartSegmentation
from pcl_kit.finetuning.rooms import RoomSegmentation, Survey
from pcl_kit.finetuning.training import evaluate, fine_tune
from pcl_kit.training.loop import Schedule


@pytest.fixture(scope="module")
def brief(tiny):
    schedule = Schedule(0, 8, 1e-2, min_steps=40)
    plan = replace(tiny.downstream, classification=schedule, parts=schedule, rooms=schedule)
    return replace(
        tiny, downstream=replace(plan, part_points=128), scenes=replace(tiny.scenes, frames=4)
    )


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


def test_parts_are_learned_and_stay_within_their_class(three_classes, brief):
    task = PartSegmentation(three_classes, brief)
    network, _ = fine_tune(brief.backbone("pointnet2"), task.examples(1, 0), task.schedule)
    assert task.score(network)["instance mIoU"] > 55
    assert set(task.owners[task.predict(network, 0)]) == {task.kinds[0]}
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
    assert len(task.examples(0.1, 0).clouds) == brief.scenes.frames
    with pytest.raises(InputError, match="labelled test room"):
        RoomSegmentation(rooms[:3], brief)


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
