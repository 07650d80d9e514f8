import copy
from functools import partial

import pytest
import torch

from benchmarks import usual
from pcl_kit.errors import InputError
from pcl_kit.models import BACKBONES
from pcl_kit.ops import recomputing
from pcl_kit.training.profiles import FULL, QUICK
from pcl_kit.training.storage import load_backbone, save_backbone


def some_clouds(batch=3, n=200):
    return torch.rand(batch, n, 3, generator=torch.Generator().manual_seed(0)) * 1.2 - 0.7


def relative_gap(a, b):
    return (a - b).norm() / b.norm()


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("name", ["pointnet2", "point_vit", "sr_unet"])
def test_same_function_as_the_usual_form(name, training):
    ours = QUICK.backbone(name).cpu().train(training)
    torch.manual_seed(0)
    for norm in ours.modules():
        if isinstance(norm, torch.nn.BatchNorm1d):
            norm.weight.data.normal_(), norm.bias.data.normal_(0, 0.3)
    theirs, clouds = copy.deepcopy(ours).double(), some_clouds()
    found, expected = ours.per_point(clouds), getattr(usual, name)(theirs, clouds.double())
    assert relative_gap(found, expected) < 1e-4
    pull = torch.randn_like(found)
    (found * pull).sum().backward(), (expected * pull).sum().backward()
    gradients = (torch.cat([p.grad.flatten() for p in m.parameters()]) for m in (ours, theirs))
    assert relative_gap(*gradients) < 1e-2  # a max may go to another of two near-equal points
    for (key, a), b in zip(ours.named_buffers(), theirs.buffers(), strict=True):
        assert "running" not in key or torch.allclose(a.double(), b, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("profile", [QUICK, FULL], ids=["small", "published"])
@pytest.mark.parametrize("name", BACKBONES)
def test_one_interface_at_both_sizes(name, profile):
    backbone = profile.backbone(name).cpu()
    for clouds in (some_clouds(2, 70), some_clouds(2, 5)):
        whole, each = backbone(clouds), backbone.per_point(clouds)
        assert whole.shape == (2, backbone.width)
        assert each.shape == (*clouds.shape[:2], backbone.point_width)
        (whole.sum() + each.sum()).backward()
        assert all(p.grad.isfinite().all() for p in backbone.parameters())
    with pytest.raises(InputError, match=r"\(B, N, 3\)"):
        backbone.per_point(clouds.mT)


@pytest.mark.parametrize("name", BACKBONES)
def test_a_cloud_does_not_depend_on_its_batch(name):
    backbone, clouds = QUICK.backbone(name).cpu().eval(), some_clouds()
    for network in (backbone, backbone.per_point):
        assert torch.allclose(network(clouds)[1], network(clouds[1:2])[0], atol=1e-4)


@pytest.mark.parametrize("name", BACKBONES)
def test_mixed_precision_stays_close_and_keeps_statistics_in_float32(name):
    backbone, clouds = QUICK.backbone(name).cpu(), some_clouds()
    exact = backbone.per_point(clouds)
    with torch.autocast("cpu", torch.bfloat16):
        rough = backbone.per_point(clouds)
    rough.float().sum().backward()
    assert relative_gap(rough, exact) < 0.25
    assert {b.dtype for b in backbone.buffers()} == {torch.float32, torch.int64}


@pytest.mark.parametrize("name", BACKBONES)
def test_saved_weights_load_or_name_the_mismatch(name, tmp_path):
    backbone, clouds = QUICK.backbone(name, seed=1).eval(), some_clouds()
    save_backbone(backbone, tmp_path)
    for loaded in (load_backbone(tmp_path), load_backbone(tmp_path, QUICK.backbone(name))):
        assert torch.equal(loaded.cpu()(clouds), backbone.cpu()(clouds))
    with pytest.raises(InputError, match=r"it has \w+=.*, not"):
        load_backbone(tmp_path, FULL.backbone(name))
    with pytest.raises(InputError, match=f"it is a {name}, not a"):
        load_backbone(tmp_path, QUICK.backbone(min(set(BACKBONES) - {name})))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=["kernels", "plain"])
@pytest.mark.parametrize("name", ["pointnet2", "point_vit", "dgcnn"])
def test_recomputing_changes_no_output_gradient_or_statistic(name, dtype, monkeypatch):
    results, kept = [], []
    for large in (recomputing.LARGE, 1):
        monkeypatch.setattr(recomputing, "LARGE", large)
        backbone, sizes = QUICK.backbone(name).to("cpu", dtype), []
        with torch.autograd.graph.saved_tensors_hooks(partial(noted, sizes), lambda t: t):
            output = backbone.per_point(some_clouds().to(dtype))
        output.square().mean().backward()
        gradient = torch.cat([p.grad.flatten() for p in backbone.parameters()])
        results.append([output, gradient, torch.cat([b.flatten() for b in backbone.buffers()])])
        kept.append(sum(sizes))
    assert all(relative_gap(a, b) < 1e-4 for a, b in zip(*results, strict=True))
    assert kept[1] < 0.9 * kept[0]


def noted(sizes, tensor):
    sizes.append(tensor.numel())
    return tensor
