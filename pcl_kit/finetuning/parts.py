"""Part segmentation: ShapeNetPart and PartNet, each with its own way of averaging."""

import numpy as np
import torch

from pcl_kit import metrics
from pcl_kit.data.collection import Shapes
from pcl_kit.data.prepare import judge_up
from pcl_kit.errors import InputError
from pcl_kit.finetuning.classification import ShapeTask, held_out
from pcl_kit.finetuning.tuned import Purpose, TunedModel, as_inputs
from pcl_kit.training.profiles import Profile


class PartSegmentation(ShapeTask):
    """`convention` is "shapenetpart", or "partnet", in which part 0 is unlabelled.

    Every class gets outputs of its own, and a shape is scored on those of its class.
    """

    def __init__(self, shapes: Shapes, profile: Profile, convention: str = "shapenetpart") -> None:
        if shapes.parts is None:
            raise InputError("these shapes have no part labels")
        if convention not in ("shapenetpart", "partnet"):
            raise InputError(f"the convention is shapenetpart or partnet, not {convention!r}")
        self.convention, self.shapes, self.parts = convention, shapes.clouds, shapes.parts
        self.schedule, self.test = profile.downstream.parts, held_out(shapes)
        self.train = ~self.test
        if convention == "partnet" and "train" in (shapes.split or ()):  # ShapeNetPart's adds val
            self.train &= np.array(shapes.split) == "train"
        given = np.full(len(shapes), -1) if shapes.labels is None else shapes.labels
        present, self.kinds = np.unique(given, return_inverse=True)
        classes = [shapes.classes[label] if label >= 0 else "shape" for label in present]

        points = profile.downstream.part_points
        n = -(-max(map(len, shapes.clouds)) // points) * points
        up = judge_up(shapes.clouds) if shapes.up == "auto" else shapes.up
        posed, orders = zip(*(as_inputs(cloud, n, up) for cloud in shapes.clouds), strict=True)
        self.clouds = torch.stack(posed)
        parts = np.stack([own[order] for own, order in zip(shapes.parts, orders, strict=True)])

        self.labels = np.full(parts.shape, -1, np.int16)
        outputs: list[tuple[int, int]] = []
        for kind in range(len(classes)):
            where = (self.kinds == kind)[:, None] & (parts >= (convention == "partnet"))
            numbers, positions = np.unique(parts[where], return_inverse=True)
            self.labels[where] = positions + len(outputs)
            outputs += [(kind, int(number)) for number in numbers]
        self.purpose = Purpose("parts", classes, points, up, outputs)

    def score(self, model: TunedModel) -> dict[str, float]:
        by_kind: dict[int, list[np.ndarray]] = {}
        for row in np.flatnonzero(self.test):
            kind = self.kinds[row]
            numbers = [number for owner, number in self.purpose.parts if owner == kind]
            truth = np.where(np.isin(self.parts[row], numbers), self.parts[row].astype(int), -1)
            said = model.parts(self.shapes[row], self.purpose.classes[kind])
            counts = metrics.overlaps(truth, said, max(numbers) + 1)
            by_kind.setdefault(kind, []).append(counts[:, numbers])
        measure = metrics.partnet if self.convention == "partnet" else metrics.shapenetpart
        return measure([np.stack(counts) for counts in by_kind.values()])
