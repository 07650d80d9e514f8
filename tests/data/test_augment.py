import pytest
import torch

from pcl_kit.data.augment import STRONG, WEAK, Augmentation, unaugmented


def apply(augmentation, clouds, n=None):
    return augmentation(clouds, n or clouds.shape[1], torch.Generator().manual_seed(0))


def distinct(clouds):
    return torch.tensor([len(cloud.unique(dim=0)) for cloud in clouds])


def test_with_everything_off_only_the_order_changes(clouds):
    same = apply(Augmentation(), clouds)
    assert torch.allclose(same.sort(1).values, unaugmented(clouds, 128).sort(1).values, atol=1e-5)


@pytest.mark.parametrize("name", ["crop", "cutout", "dropout"])
def test_cuts_remove_some_points_and_never_most(clouds, name):
    left = distinct(apply(Augmentation(**{name: 0.7}), clouds))
    assert left.float().mean() < 124 and left.min() >= 32


def test_each_motion_stays_within_its_bound(clouds):
    plain = apply(Augmentation(), clouds)
    shift = apply(Augmentation(translate=0.1), clouds) - plain
    assert 0.09 < shift.abs().max() <= 0.1001 and shift.std(1).max() < 1e-5
    ratio = apply(Augmentation(scale=0.25), clouds).std(1) / plain.std(1)
    assert 0.799 < ratio.min() < 0.85 and 1.2 < ratio.max() < 1.251
    noise = apply(Augmentation(jitter=0.01), clouds) - plain
    assert noise.std() == pytest.approx(0.01, rel=0.05) and noise.abs().max() < 0.0501
    turned = apply(Augmentation(rotate=10), clouds)
    assert torch.allclose(turned.norm(dim=2), plain.norm(dim=2), atol=1e-5)
    assert 0.1 < (turned - plain).norm(dim=2).max() < 0.31
    flipped = apply(Augmentation(mirror=1, turn=1), clouds)
    assert torch.allclose(flipped[..., 2], plain[..., 2]) and not torch.allclose(flipped, plain)


@pytest.mark.parametrize("augmentation", [WEAK, STRONG])
def test_degenerate_clouds_stay_finite(augmentation):
    line = torch.linspace(0, 1, 5)[None, :, None] * torch.tensor([1.0, 0, 0])
    result = apply(augmentation, torch.cat([line, torch.zeros_like(line)]), 32)
    assert result.shape == (2, 32, 3) and result.isfinite().all()
