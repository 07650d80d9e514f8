"""The set-up of the two PointClustering lessons."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pcl_kit.course.lesson import Lesson
from pcl_kit.data.rooms import builtin_rooms
from pcl_kit.data.scenes import Scene, load_scenes
from pcl_kit.fingerprints import fingerprint
from pcl_kit.models import Backbone
from pcl_kit.pretraining.instances import FrameBank, frame_bank
from pcl_kit.pretraining.pointclustering import pretrain_on_scenes
from pcl_kit.training.loop import History


class SceneLesson(Lesson):
    """`scenes` is a folder of scene files, or "" for generated rooms."""

    def __init__(self, scenes: str = "", *lesson: Any, **named: Any) -> None:
        super().__init__(*lesson, **named)
        self.scenes = scenes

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

    @cached_property
    def frames(self) -> FrameBank:
        return frame_bank(self.training_scenes, self.profile.scenes)

    def pretrained(
        self, name: str, seed: int, budget: float = 1, **changes: Any
    ) -> tuple[Backbone, History]:
        """A backbone after PointClustering, with `changes` to the profile's `SceneTraining`."""
        settings = self.profile.scenes
        settings = replace(settings, schedule=settings.schedule.shortened(budget), **changes)
        return pretrain_on_scenes(self.profile.backbone(name, seed), self.frames, settings, seed)
