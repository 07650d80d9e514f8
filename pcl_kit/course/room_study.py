"""The set-up of the two PointClustering lessons."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pcl_kit.course.lesson import Lesson
from pcl_kit.data.rooms import builtin_rooms
from pcl_kit.data.scenes import Scene, load_scenes
from pcl_kit.finetuning.classification import Classification
from pcl_kit.finetuning.training import Task, best_rate, evaluate, headline
from pcl_kit.fingerprints import fingerprint
from pcl_kit.models import Backbone
from pcl_kit.pretraining.instances import FrameBank, frame_bank
from pcl_kit.pretraining.pointclustering import pretrain_on_scenes, pretrain_on_shapes
from pcl_kit.pretraining.rivals import pretrain_rival
from pcl_kit.training.loop import History


@dataclass(frozen=True)
class Amount:
    """Of labels, as `evaluate` takes it. `pace` is for pre-trained backbones only."""

    name: str
    share: float = 1.0
    each: int | None = None
    pace: float = 1.0


ALL = Amount("all")
OF_ROOMS = Amount("20 points a room", each=20, pace=0.1), Amount("10%", 0.1, pace=0.3), ALL
OF_SHAPES = Amount("5 shapes a class", each=5), Amount("10%", 0.1), ALL


class SceneLesson(Lesson):
    """`scenes` is a folder of scene files, or "" for generated rooms."""

    def __init__(self, scenes: str = "", *lesson: Any, **named: Any) -> None:
        super().__init__(*lesson, **named)
        self.scenes = scenes

    @property
    def is_as_written(self) -> bool:
        return not self.scenes and super().is_as_written

    @cached_property
    def scene_sets(self) -> dict[str, list[Scene]]:
        sets = load_scenes(self.scenes) if self.scenes else {"generated rooms": builtin_rooms()}
        every = [(s.xyz, s.labels, s.split) for scenes in sets.values() for s in scenes]
        self.sources[Path(self.scenes).name or "generated rooms"] = fingerprint(every)
        return sets

    @cached_property
    def training_scenes(self) -> list[Scene]:
        """Those of every set, with all scans of test rooms left out."""
        return [s for scenes in self.scene_sets.values() for s in scenes if s.split == "train"]

    def frames(self, seed: int) -> FrameBank:
        return frame_bank(self.training_scenes, self.profile.scenes, seed)

    def pretrained(
        self, name: str, seed: int, budget: float = 1.0, rival: str = "", **changes: Any
    ) -> tuple[Backbone, History]:
        """A backbone after PointClustering or a rival, with `changes` to `SceneTraining`."""
        settings = self.profile.scenes
        settings = replace(settings, schedule=settings.schedule.shortened(budget), **changes)
        start = self.profile.backbone(name, seed), self.frames(seed), settings, seed
        return pretrain_rival(rival, *start) if rival else pretrain_on_scenes(*start)

    def pretrained_on_shapes(self, name: str, seed: int, task: Classification) -> Backbone:
        """After PointClustering on the task's training shapes, without their labels."""
        backbone, clouds = self.profile.backbone(name, seed), task.clouds[task.train]
        return pretrain_on_shapes(backbone, clouds, self.profile.shapes, seed)[0]

    def rate(self, name: str, task: Task, amount: Amount) -> float:
        """Scratch's best rate. To save time, that for 10% of the labels also serves for more."""
        share = amount.share if amount.each else min(amount.share, 0.1)
        plan = self.profile.downstream
        rates = plan.naming_rates if isinstance(task, Classification) else plan.rates
        return best_rate(self.profile.backbone(name), task, rates, share, amount.each)

    def tuned_score(self, start: Backbone | str, task: Task, amount: Amount, seed: int) -> float:
        """After fine-tuning a pre-trained backbone, or from scratch if `start` only names one."""
        if isinstance(start, str):
            start, amount = self.profile.backbone(start, seed), replace(amount, pace=1.0)
        rates, share, each = self.profile.downstream.rates, amount.share, amount.each
        is_slowed = amount.pace < 1  # the paces were tuned at the middle rate
        rate = rates[len(rates) // 2] if is_slowed else self.rate(start.name, task, amount)
        return headline(evaluate(start, task, share, seed, each=each, rate=rate, pace=amount.pace))
