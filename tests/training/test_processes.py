"""Two CPU processes against one. This file is also the program that they run."""

import os
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import nn

from pcl_kit.clustering.joint import JointTraining
from pcl_kit.clustering.published import PublishedRun
from pcl_kit.data.augment import WEAK
from pcl_kit.data.images import RenderedImages
from pcl_kit.finetuning.training import Examples, FineTuning
from pcl_kit.finetuning.tuned import Purpose, TunedModel
from pcl_kit.fused import space
from pcl_kit.fused.views import view_features
from pcl_kit.pretraining.crosspoint import CrossPoint
from pcl_kit.pretraining.instances import FrameBank
from pcl_kit.pretraining.pointclustering import OnFrames
from pcl_kit.training.loop import Schedule, seeded, train
from pcl_kit.training.processes import process_count
from pcl_kit.training.profiles import QUICK

STEP = Schedule(0, 7, 1.0, optimizer="sgd", cosine=False)  # moves each weight by its gradient
STAGES = ("pretraining", "heads", "joint", "scenes")
PROFILE = replace(QUICK, **{s: replace(getattr(QUICK, s), schedule=STEP) for s in STAGES})


def results():
    with seeded(0):
        clouds, labels = torch.rand(12, 128, 3), torch.arange(12) % 3
        sizes, images = PROFILE.encoder, RenderedImages(clouds, 32, 1)
        purpose = Purpose("shapes", "abc", 64)
        network = [TunedModel(sizes.build(), purpose) for _ in range(2)]
        bank = FrameBank(clouds, (3 * clouds[..., 0]).long())
        tasks = [
            CrossPoint(clouds, images, sizes, PROFILE.pretraining),
            JointTraining(network[0], clouds, labels, sizes, PROFILE.joint),
            FineTuning(network[1], Examples(clouds, labels, purpose, WEAK), 7),
            OnFrames(PROFILE.backbone("pointnet2"), bank, replace(PROFILE.scenes, clusters=2)),
        ]
    found = {}
    for task in tasks:
        for norm in task.modules():  # each process has batch statistics of its own
            if isinstance(norm, nn.modules.batchnorm._BatchNorm):
                norm.eval()
        task.train = lambda mode=True, task=task: task
        name, before = type(task).__name__, nn.utils.parameters_to_vector(task.parameters())
        found[f"{name} loss"] = train(task, STEP, 12, name=name, seed=0).losses
        found[f"{name} gradient"] = before - nn.utils.parameters_to_vector(task.parameters()).cpu()
    described = []
    metrics = space.fixed_metrics("z")
    metrics["pairs"].register_forward_hook(lambda _, given, out: described.append(len(out)))
    found["forms"] = space.describe(clouds, metrics)["forms"]
    assert sum(described) == 12 // process_count()  # each process describes only its share
    found["views"] = view_features(clouds, 28, Path(os.environ["TEST_DINO"]))
    stage3 = PublishedRun(clouds, 3, PROFILE).stage3[0]
    return found | {"all stages": torch.cat([t.flatten() for t in stage3.state_dict().values()])}


def test_two_processes_match_one(tmp_path, dino, monkeypatch):
    monkeypatch.setenv("TEST_DINO", str(dino))
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = str(free.getsockname()[1])
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--cpu", __file__, tmp_path]
    common = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    common |= {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    workers = [subprocess.Popen(launch, env=os.environ | common | {"RANK": r}) for r in "01"]
    try:
        assert [worker.wait(300) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    monkeypatch.setenv("PCL_KIT_CACHE", str(tmp_path / "empty"))
    first, second, alone = load_file(tmp_path / "0"), load_file(tmp_path / "1"), results()
    assert all(torch.equal(first[name], second[name]) for name in alone)
    del alone["all stages"]
    for name, expected in alone.items():
        assert (first[name] - expected).norm() < 1e-3 * expected.norm(), name


if __name__ == "__main__":
    save_file(results(), f"{sys.argv[1]}/{os.environ['RANK']}")
    assert torch.distributed.get_world_size() == 2
