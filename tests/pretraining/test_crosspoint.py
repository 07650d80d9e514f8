import math
from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from pcl_kit.pretraining.crosspoint import nt_xent, pretrain
from pcl_kit.training.loop import Schedule


@settings(max_examples=20, deadline=None, derandomize=True)
@given(m=st.integers(1, 6), temperature=st.floats(0.1, 2))
def test_nt_xent_follows_equations_1_and_2(m, temperature):
    a, b = torch.randn(2, m, 5, generator=torch.Generator().manual_seed(m))

    def e(u, v):
        return math.exp(u @ v / (u.norm() * v.norm()) / temperature)

    def term(i, x, y):
        others = sum(e(x[i], x[k]) for k in range(m) if k != i) + sum(e(x[i], v) for v in y)
        return -math.log(e(x[i], y[i]) / others)

    expected = sum(term(i, a, b) + term(i, b, a) for i in range(m)) / (2 * m)
    assert nt_xent(a, b, temperature) == pytest.approx(expected, abs=1e-4)


def test_both_losses_fall(clouds, tiny):
    longer = replace(tiny.pretraining, schedule=Schedule(15, 16, 3e-3))
    losses = pretrain(clouds, tiny.encoder, longer)[1].losses
    assert (losses[-10:].mean(0) < 0.85 * losses[:3].mean(0)).all()


def test_own_renderings_replace_ours(clouds, tiny, tmp_path):
    files = [[tmp_path / f"{i}.png"] for i in range(4)]
    for i, (file,) in enumerate(files):
        Image.new("L", (8, 8), 60 * i).save(file)
    ours, own = (
        pretrain(clouds[:4], tiny.encoder, tiny.pretraining, 0, images)[1].losses[0]
        for images in (None, files)
    )
    assert ours[0] == own[0] and ours[1] != own[1]
