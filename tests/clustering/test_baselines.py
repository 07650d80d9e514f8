import numpy as np
import pytest
import torch

from pcl_kit import metrics
from pcl_kit.clustering import baselines
from pcl_kit.data.augment import LABELLED
from pcl_kit.device import device
from pcl_kit.errors import InputError
from pcl_kit.models.image_towers import FrozenDinov2
from pcl_kit.models.pyramid import Pyramid
from pcl_kit.ops.kmeans import k_means
from pcl_kit.pretraining.image_guided import pretrain_i2p_mae
from pcl_kit.pretraining.multiscale import pretrain_point_m2ae, shown_at_each_scale
from pcl_kit.pretraining.point_mae import Masking, PointMAE, chamfer, pretrain_point_mae
from pcl_kit.pretraining.strl import STRL, pretrain_strl
from pcl_kit.training.loop import Schedule, seeded_generator
from pcl_kit.training.profiles import FULL, QUICK


def test_chamfer_equals_a_double_loop():
    a, b = torch.randn(2, 5, 3), torch.randn(2, 7, 3)
    squared = np.array([[float((p - q).square().sum()) for q in b[1]] for p in a[1]])
    assert chamfer(a, b)[1].item() == pytest.approx(
        squared.min(0).mean() + squared.min(1).mean(), 1e-4
    )


def test_point_mae_never_sees_the_hidden_patches(clouds, tiny):
    masking = Masking(clouds, 128, LABELLED, Schedule(1, 4, 1e-3))
    task, seen = PointMAE(tiny.backbone("point_vit"), masking).to(device()), []
    task.encoder.embed.register_forward_hook(lambda _, given, __: seen.append(given[0].shape[1]))
    task(0, seeded_generator(0))
    assert seen == [round(0.4 * task.encoder.sizes["patches"])]


def test_strls_target_trails_without_a_gradient(clouds, tiny):
    task = STRL(clouds, tiny.encoder, tiny.pretraining).to(device())
    before = task.target[0].lift.weight.clone()
    task.online[0].lift.weight.data += 1
    task(0, seeded_generator(0)).sum().backward()
    assert torch.allclose(task.target[0].lift.weight, before + 0.01, atol=1e-6)
    assert all(p.grad is None for p in task.target.parameters())


def test_every_baseline_learns(clouds, tiny):
    vit, masking = (
        tiny.backbone("point_vit"),
        Masking(clouds, 128, LABELLED, Schedule(12, 16, 3e-3)),
    )
    for _, history in (
        pretrain_strl(clouds, tiny.encoder, tiny.pretraining),
        pretrain_point_mae(vit, masking),
        pretrain_point_m2ae(tiny.pyramid, masking),
        pretrain_i2p_mae(FrozenDinov2(trained=False), tiny.pyramid, masking),
    ):
        assert (history.losses[-3:].mean(0) < 0.8 * history.losses[0]).all()


def test_classical_methods_need_points_in_order(three_classes, clouds):
    ordered = clouds.sort(1).values
    for found in (
        *baselines.on_coordinates(ordered, 3).values(),
        k_means(baselines.occupancy(clouds), 3),
    ):
        assert metrics.accuracy(three_classes.labels, found) > 0.8


def test_features_are_matched_by_id(tmp_path):
    np.savez(file := tmp_path / "f.npz", features=np.eye(3), ids=["c", "a", "b"])
    assert baselines.read_features(file, ["a", "c"]).tolist() == [[0, 1, 0], [1, 0, 0]]
    for arrays, message in [
        ({"features": np.eye(2), "ids": ["a", "b"]}, "lacks 1 of the shapes, such as 'c'"),
        ({"features": np.eye(3), "ids": ["a", "c", "a"]}, "twice"),
        ({"features": np.eye(3), "ids": ["a", "c"]}, "one row for each id"),
        ({"features": np.eye(2)}, "features and ids"),
        ({"features": np.eye(2), "ids": np.array(["a", "c"], object)}, "pickled"),
    ]:
        np.savez(file, **arrays)
        with pytest.raises(InputError, match=f"f.npz: .*{message}"):
            baselines.read_features(file, ["a", "c"])


@pytest.mark.parametrize("sizes", [QUICK.pyramid, FULL.pyramid], ids=["small", "published"])
def test_hidden_regions_do_not_reach_the_shown_tokens(sizes):
    torch.manual_seed(0)
    encoder = Pyramid(**sizes).eval()
    scales = encoder.cut(torch.rand(1, 600, 3))
    shown = shown_at_each_scale(scales, torch.rand(scales[2].centres.shape[:2]))
    assert shown[2].sum() == round(0.2 * shown[2].numel())
    for level in (0, 1):
        used = scales[level + 1].members[shown[level + 1]].unique()
        assert torch.equal(shown[level][0].nonzero()[:, 0], used)
    scrambled = scales[0]._replace(offsets=scales[0].offsets.where(shown[0][..., None, None], 30))
    a, b = (encoder.encode([first, *scales[1:]], shown)[2] for first in (scales[0], scrambled))
    assert torch.allclose(a[shown[2]], b[shown[2]], atol=1e-4) and not torch.allclose(
        a, b, atol=0.01
    )
