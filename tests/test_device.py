import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from pcl_kit.data.augment import STRONG
from pcl_kit.device import device
from pcl_kit.errors import InputError
from pcl_kit.geometry.render import render
from pcl_kit.pretraining.crosspoint import nt_xent
from pcl_kit.training.loop import seeded_generator

ROOT = Path(__file__).parents[1]


def test_every_stage_runs_on_the_stand_in():
    command = [sys.executable, "-m", "pytest", "-q", "tests/test_stages.py", "--stand-in"]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0 and " passed, 1 skipped" in run.stdout, run.stdout[-8000:]


def test_one_setting_picks_the_device_and_mps_is_no_default(monkeypatch):
    monkeypatch.delenv("PCL_KIT_DEVICE", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert device().type == "cpu"
    monkeypatch.setenv("PCL_KIT_DEVICE", "meta")
    assert device().type == "meta"
    for name in ("cuda:99", "abacus"):
        monkeypatch.setenv("PCL_KIT_DEVICE", name)
        with pytest.raises(InputError, match=f"no device {name}"):
            device()


def test_autocast_leaves_geometry_and_losses_exact(clouds):
    def results():
        moved = STRONG(clouds[:4].to(device()), 64, seeded_generator(0))
        angle = moved.new_tensor([30.0])
        return moved, render(moved, angle, angle, 16), nt_xent(*moved.flatten(1).chunk(2), 0.1)

    with torch.autocast(device().type, torch.bfloat16):
        under_autocast = results()
    for found, exact in zip(under_autocast, results(), strict=True):
        assert torch.allclose(found, exact, atol=1e-5)


@pytest.mark.skipif(
    os.name == "nt" or sys.prefix != str(ROOT / ".venv"), reason="needs make's venv"
)
def test_make_gpu_fails_without_a_gpu():
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    command = ["make", "gpu", "--assume-old=.venv/installed"]
    run = subprocess.run(command, cwd=ROOT, env=hidden, capture_output=True, text=True)
    assert run.returncode and "no CUDA GPU" in run.stderr
