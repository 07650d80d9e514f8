"""Runs that are killed, run out of disk, share a cache, or change."""

import errno
import pickle
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import psutil
import pytest
import torch

import pcl_kit
from pcl_kit.cache import cache_dir
from pcl_kit.clustering import joint
from pcl_kit.clustering.joint import JointTraining
from pcl_kit.clustering.published import PublishedRun
from pcl_kit.clustering.self_labelling import HeadTraining
from pcl_kit.data.augment import WEAK
from pcl_kit.finetuning.training import Examples, FineTuning, fine_tune
from pcl_kit.finetuning.tuned import Purpose
from pcl_kit.models.image_towers import FrozenDinov2
from pcl_kit.pretraining.crosspoint import CrossPoint
from pcl_kit.pretraining.depth_contrast import DepthContrast
from pcl_kit.pretraining.image_guided import I2PMAE, pretrain_i2p_mae
from pcl_kit.pretraining.instances import frame_bank
from pcl_kit.pretraining.multiscale import PointM2AE, pretrain_point_m2ae
from pcl_kit.pretraining.point_mae import Masking, PointMAE, pretrain_point_mae
from pcl_kit.pretraining.pointclustering import PointClustering, pretrain_on_scenes
from pcl_kit.pretraining.rivals import pretrain_rival
from pcl_kit.pretraining.strl import STRL, pretrain_strl
from pcl_kit.training import checkpoints, loop
from pcl_kit.training.profiles import FULL

STEPS = loop.Schedule(0, 4, 3e-3, min_steps=5)
NAMES = {CrossPoint: "crosspoint", HeadTraining: "heads", JointTraining: "joint", STRL: "strl"}
NAMES |= {PointMAE: "point_mae", PointClustering: "pointclustering", FineTuning: "finetuning"}
NAMES |= {PointM2AE: "point_m2ae", I2PMAE: "i2p_mae", DepthContrast: "rival"}


def brief(profile, schedule=STEPS):
    stages = ("pretraining", "heads", "joint", "scenes")
    return replace(profile, **{s: replace(getattr(profile, s), schedule=schedule) for s in stages})


def trained(stage, clouds, rooms, profile):
    masking = Masking(clouds, 64, WEAK, profile.joint.schedule)
    if stage is STRL:
        return pretrain_strl(clouds, profile.encoder, profile.pretraining)
    if stage is PointMAE:
        return pretrain_point_mae(profile.backbone("point_vit"), masking)
    if stage is PointM2AE:
        return pretrain_point_m2ae(profile.pyramid, masking)
    if stage is I2PMAE:
        with loop.seeded(0):
            return pretrain_i2p_mae(FrozenDinov2(trained=False), profile.pyramid, masking)
    if stage is PointClustering:
        bank = frame_bank(rooms, profile.scenes)
        return pretrain_on_scenes(profile.backbone("sr_unet"), bank, profile.scenes)
    if stage is DepthContrast:
        bank = frame_bank(rooms, profile.scenes)
        return pretrain_rival("DepthContrast", profile.backbone("pointnet2"), bank, profile.scenes)
    if stage is FineTuning:
        examples = Examples(clouds, (clouds[..., 2] > 0).long(), Purpose("parts", "ab", 64), WEAK)
        return fine_tune(profile.backbone("pointnet2"), examples, profile.joint.schedule)
    return PublishedRun(clouds, 3, profile).stage3


def same(first, second):
    return all(
        map(torch.equal, first.state_dict().values(), second.state_dict().values(), strict=True)
    )


@pytest.mark.parametrize("stage", NAMES)
def test_a_killed_stage_resumes_to_the_same_weights(stage, clouds, rooms, tiny, monkeypatch):
    expected, _ = trained(stage, clouds, rooms, brief(tiny))
    shutil.rmtree(cache_dir())
    steps = []

    def dies_once(items, desc, **options):  # as the progress bar, which is no part of a cache key
        for step in items:
            if desc == NAMES[stage]:
                steps.append(step)
                if len(steps) == 4:  # within an E-step's pool, and within an epoch of frames
                    raise KeyboardInterrupt
            yield step

    monkeypatch.setattr(checkpoints, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr("tqdm.tqdm", dies_once)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.delenv("PCL_KIT_QUIET", raising=False)
    with pytest.raises(KeyboardInterrupt):
        trained(stage, clouds, rooms, brief(tiny))
    assert same(trained(stage, clouds, rooms, brief(tiny))[0], expected)
    assert steps == [0, 1, 2, 3, 3, 4]


@pytest.mark.parametrize("stage", [STRL, PointMAE, PointM2AE, I2PMAE, PointClustering, FineTuning])
def test_the_full_profile_takes_steps(stage, clouds, rooms):
    profile = brief(FULL, loop.Schedule(0, 2, 1e-4, min_steps=2))
    scenes = replace(profile.scenes, points=256, frames=1)
    profile = replace(profile, encoder=replace(FULL.encoder, points=64), scenes=scenes)
    assert trained(stage, clouds, rooms, profile)[1].losses.isfinite().all(1).sum() == 2


@pytest.mark.parametrize("failing_write", range(4))
def test_a_full_disk_is_an_error_and_leaves_nothing_wrong(failing_write, clouds, tiny, monkeypatch):
    expected = PublishedRun(clouds, 3, brief(tiny)).stage3[0]
    shutil.rmtree(cache_dir())
    write, writes = Path.write_bytes, []

    def fills_up(path, data):
        writes.append(path)
        if len(writes) == failing_write + 1:
            write(path, data[: len(data) // 2])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, data)

    monkeypatch.setattr(Path, "write_bytes", fills_up)
    with pytest.raises(OSError, match="No space left.*runs"):
        PublishedRun(clouds, 3, brief(tiny)).stage3  # noqa: B018
    assert len(list(cache_dir().glob("runs/*"))) == failing_write
    assert same(PublishedRun(clouds, 3, brief(tiny)).stage3[0], expected)


def test_truncated_entries_are_recomputed(clouds, tiny):
    expected = PublishedRun(clouds, 3, brief(tiny)).stage3[0]
    for path in cache_dir().glob("runs/*"):
        path.write_bytes(path.read_bytes()[:-100])
    assert same(PublishedRun(clouds, 3, brief(tiny)).stage3[0], expected)


def test_changed_data_or_settings_never_reuse_a_result(clouds, tiny):
    run, moved = PublishedRun(clouds, 3, brief(tiny)), clouds.clone()
    moved[:, 0] = 0
    others = [
        replace(run, clouds=moved),
        replace(run, seed=1),
        run.varied(encoder={"k": 5}),
        run.varied(encoder={"weak": replace(WEAK, crop=0.3)}),
        run.varied(pretraining={"temperature": 0.3}),
        run.varied(heads={"whitening": 0.1}),
        run.varied(joint={"confidence": 0.1}),
    ]
    assert not any(same(run.stage3[0], other.stage3[0]) for other in others)


def test_two_runs_share_one_cache(clouds, tiny):
    run = PublishedRun(clouds, 3, brief(tiny))
    with ProcessPoolExecutor(2, get_context("spawn"), torch.set_num_threads, (1,)) as pool:
        first, second = pool.map(getattr, [run, run], ["labels"] * 2)
    assert torch.equal(first, second) and torch.equal(first, run.labels)
    assert len(list(cache_dir().glob("runs/*"))) == 4


def entries():
    return Counter(path.name.partition("-")[0] for path in cache_dir().glob("runs/*"))


def test_a_loss_replaced_in_a_cell_is_trained_and_earlier_stages_are_kept(
    clouds, tiny, monkeypatch
):
    def losses():
        return PublishedRun(clouds, 3, brief(tiny)).stage3[1].losses

    usual, cell = losses(), {"__name__": "__main__", "original": joint.joint_loss, "weight": 2}
    exec("def mine(*logits): return weight * original(*logits)", cell)
    monkeypatch.setattr(joint, "joint_loss", cell["mine"])
    assert torch.allclose(losses()[0], 2 * usual[0])
    cell["weight"] = 3
    assert torch.allclose(losses()[0], 3 * usual[0])
    monkeypatch.setattr(joint, "joint_loss", lambda *logits: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        losses()
    assert entries() == {"crosspoint": 1, "features": 1, "heads": 1, "joint": 3}


def test_edits_to_the_package_retrain_what_they_affect(clouds, tiny, tmp_path):
    shutil.copytree(Path(pcl_kit.__file__).parent, tmp_path / "pcl_kit")
    (tmp_path / "run").write_bytes(pickle.dumps(PublishedRun(clouds, 3, brief(tiny))))

    def after_edit(file, old, new):
        text = (path := tmp_path / "pcl_kit" / file).read_text("utf-8")
        assert old in text
        path.write_text(text.replace(old, new), "utf-8")
        program = "import pickle; pickle.load(open('run', 'rb')).stage3"
        subprocess.run([sys.executable, "-B", "-c", program], cwd=tmp_path, check=True)
        return entries()

    once = after_edit("viz/plots.py", "linewidth=1.3", "linewidth=2")
    assert after_edit("clustering/joint.py", '"""Eq. 11', '# mine\n    """Equation 11') == once
    assert after_edit("clustering/joint.py", ">= confidence", "> confidence") - once == {"joint": 1}


def test_a_checkpoint_is_not_mapped_into_memory():
    path = checkpoints.path_for("any")
    checkpoints.write_entry(path, {"a": torch.ones(4096)})
    tensors = checkpoints.read_entry(path)
    assert str(path) not in [region.path for region in psutil.Process().memory_maps()]
    assert tensors["a"].sum() == 4096
