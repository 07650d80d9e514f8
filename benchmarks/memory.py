"""A training step of each stage at the full profile: `python -m benchmarks.memory [STAGE ...]`.

It gives the most memory held on the stand-in device, and how often the host waits in a step.
"""

import argparse
import gc
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from benchmarks import stand_in
from pcl_kit.clustering.features import LiveBranches
from pcl_kit.clustering.joint import JointTraining
from pcl_kit.clustering.self_labelling import HeadTraining
from pcl_kit.data.augment import LABELLED
from pcl_kit.data.frames import random_frames
from pcl_kit.data.images import RenderedImages
from pcl_kit.data.rooms import builtin_rooms
from pcl_kit.device import device
from pcl_kit.finetuning.training import Examples, FineTuning
from pcl_kit.finetuning.tuned import Purpose, TunedModel
from pcl_kit.models import BACKBONES
from pcl_kit.models.heads import ClusterHeads, ClusterNetwork
from pcl_kit.ops import recomputing
from pcl_kit.pretraining.crosspoint import CrossPoint
from pcl_kit.pretraining.image_guided import I2PMAE
from pcl_kit.pretraining.instances import FrameBank
from pcl_kit.pretraining.multiscale import PointM2AE
from pcl_kit.pretraining.point_mae import Masking, PointMAE
from pcl_kit.pretraining.pointclustering import OnFrames, OnShapes
from pcl_kit.pretraining.rivals import RIVALS
from pcl_kit.pretraining.strl import STRL
from pcl_kit.training.loop import seeded_generator
from pcl_kit.training.profiles import FULL, Profile


def frames(count: int, n: int) -> Tensor:
    """(count, n, 3) on surfaces, with every point distinct, as in a dense scan."""
    cut = torch.stack([frame.cloud(n) for frame in random_frames(builtin_rooms(1), count)])
    return cut + 0.01 * torch.randn_like(cut)


def stages(profile: Profile) -> dict[str, Callable[[], nn.Module]]:
    """How to build each stage's task, on just enough data for one batch."""
    sizes, first, down = profile.encoder, profile.pretraining, profile.downstream
    shapes, labels = frames(50, profile.cloud_points), torch.arange(50) % 10

    masking = Masking(shapes, down.shape_points, LABELLED, first.schedule)
    seen = {"maps": torch.rand(50, 3, 49, 384), "cells": torch.zeros_like(shapes).byte()}

    def crosspoint() -> nn.Module:
        return CrossPoint(shapes, RenderedImages(shapes, first.image_size, 1), sizes, first)

    def heads() -> nn.Module:
        encoder = sizes.build()
        return HeadTraining(LiveBranches(encoder, encoder.width, shapes, sizes), 10, profile.heads)

    def joint() -> nn.Module:
        network = ClusterNetwork(encoder := sizes.build(), ClusterHeads(1, (encoder.width, 10)))
        return JointTraining(network, shapes, labels, sizes, profile.joint)

    def point_mae() -> nn.Module:
        vit = BACKBONES["point_vit"](**profile.backbones.get("point_vit", {}))
        return PointMAE(vit, masking)  # type: ignore[arg-type]

    def scenes(name: str, method: Callable[..., nn.Module] = OnFrames) -> nn.Module:
        clouds = frames(2 * profile.scenes.schedule.batch, 2 * profile.scenes.points)
        bank = FrameBank(clouds, (4 * clouds[..., 0]).long().abs())
        return method(profile.backbone(name), bank, profile.scenes)

    def tuning(name: str, batch: int, points: int, per_point: bool) -> nn.Module:
        clouds = frames(batch, points)
        truth = (clouds[..., 0] if per_point else clouds[:, 0, 0]) > 0
        purpose = Purpose("rooms" if per_point else "shapes", "ab", points)
        network = TunedModel(profile.backbone(name), purpose)
        return FineTuning(network, Examples(clouds, truth, purpose, LABELLED), batch)

    found: dict[str, Callable[[], nn.Module]] = {"crosspoint": crosspoint, "heads": heads}
    found |= {"joint": joint, "strl": partial(STRL, shapes, sizes, first), "point_mae": point_mae}
    found["point_m2ae"] = partial(PointM2AE, profile.pyramid, masking)
    found["i2p_mae"] = partial(I2PMAE, seen, profile.pyramid, masking)
    found["supervised"] = partial(tuning, "dgcnn", profile.supervised.batch, sizes.points, False)
    tasks = {
        "classification": (down.classification.batch, down.shape_points, False),
        "parts": (down.parts.batch, down.part_points, True),
        "rooms": (down.rooms.batch, profile.scenes.points, True),
    }
    found["on_shapes"] = lambda: OnShapes(profile.backbone("point_vit"), shapes, profile.shapes)
    found |= {f"{name}-point_vit": partial(scenes, "point_vit", RIVALS[name]) for name in RIVALS}
    for name in BACKBONES:
        found[f"pointclustering-{name}"] = partial(scenes, name)
        found |= {f"{task}-{name}": partial(tuning, name, *tasks[task]) for task in tasks}
    return found


def measure(build: Callable[[], nn.Module]) -> dict[str, float]:
    """Of a step within an epoch: GB of weights and Adam's state, GB of the rest, and waits."""
    gc.collect()
    meter, task = stand_in.METER, build().to(device()).train()
    weights = sum(4 * parameter.nbytes for parameter in task.parameters())
    before = meter.peak = meter.held
    meter.waits = 0
    task(1, seeded_generator(0)).sum().backward()
    return {"weights": weights / 1e9, "step": (meter.peak - before) / 1e9, "waits": meter.waits}


def with_batches(profile: Profile, divisor: int) -> Profile:
    """The profile with smaller batches for scenes and fine-tuning."""

    def cut(settings: Any, *names: str) -> Any:
        schedules = {name: getattr(settings, name) for name in names}
        return replace(
            settings, **{n: replace(s, batch=s.batch // divisor) for n, s in schedules.items()}
        )

    downstream = cut(profile.downstream, "classification", "parts", "rooms")
    return replace(profile, scenes=cut(profile.scenes, "schedule"), downstream=downstream)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*")
    parser.add_argument("--divisor", type=int, default=1, help="measure a part of each batch")
    options = parser.parse_args()
    stand_in.install()
    recomputing.LARGE //= options.divisor
    every = stages(with_batches(FULL, options.divisor))
    for name in options.only or every:
        used = measure(every[name])
        scale = options.divisor if "-" in name else 1  # only these have their batches cut
        total = used["weights"] + scale * used["step"]
        print(f"{name:28}{total:5.1f} GB {used['waits']:4} waits", flush=True)


if __name__ == "__main__":
    main()
