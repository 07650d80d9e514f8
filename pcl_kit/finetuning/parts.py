"""Part segmentation: ShapeNetPart and PartNet, each with its own way of averaging."""

import numpy as np
import torch
from torch import nn

from pcl_kit import metrics
from pcl_kit.data.augment import LABELLED
from pcl_kit.data.collection import Shapes
from pcl_kit.data.prepare import posed_in_order
from pcl_kit.errors import InputError
from pcl_kit.finetuning.classification import held_out
from pcl_kit.finetuning.training import Examples, some_of_each
from pcl_kit.training.inference import in_batches
from pcl_kit.training.profiles import Profile


class PartSegmentation:
    """`convention` is "shapenetpart", or "partnet", in which part 0 is unlabelled.

    Every class gets outputs of its own, and a shape is scored on those of its class.
    """

    def __init__(self, shapes: Shapes, profile: Profile, convention: str = "shapenetpart") -> None:
        if shapes.parts is None:
            raise InputError("these shapes have no part labels")
        if convention not in ("shapenetpart", "partnet"):
            raise InputError(f"the convention is shapenetpart or partnet, not {convention!r}")
        self.convention, self.points = convention, profile.downstream.part_points
        self.schedule, self.test = profile.downstream.parts, held_out(shapes)
        self.train = ~self.test
        if convention == "partnet" and "train" in (shapes.split or ()):  # ShapeNetPart's adds val
            self.train &= np.array(shapes.split) == "train"
        self.kinds = np.zeros(len(shapes), int) if shapes.labels is None else shapes.labels
        self.lengths = np.array([len(cloud) for cloud in shapes.clouds])

        # Shuffled, and repeated up to a whole number of network inputs.
        rng, n = np.random.default_rng(0), -(-self.lengths.max() // self.points) * self.points
        orders = [np.resize(rng.permutation(length), n) for length in self.lengths]
        clouds = np.stack([c[order] for c, order in zip(shapes.clouds, orders, strict=True)])
        parts = np.stack([p[order] for p, order in zip(shapes.parts, orders, strict=True)])
        self.clouds = posed_in_order(torch.from_numpy(clouds), shapes.up)

        self.labels = np.full(parts.shape, -1, np.int16)
        owners: list[int] = []
        for kind in np.unique(self.kinds):
            where = (self.kinds == kind)[:, None] & (parts >= (convention == "partnet"))
            names, numbers = np.unique(parts[where], return_inverse=True)
            self.labels[where] = numbers + len(owners)
            owners += [kind] * len(names)
        self.owners = np.array(owners)  # the class of each output

    def examples(self, share: float, seed: int) -> Examples:
        rows = np.flatnonzero(self.train)[some_of_each(self.kinds[self.train], share, seed)]
        labels = torch.from_numpy(self.labels[rows])
        return Examples(self.clouds[rows], labels, len(self.owners), self.points, LABELLED)

    def predict(self, network: nn.Module, row: int) -> np.ndarray:
        """The part of every point of one shape, in the order of `clouds[row]`."""
        logits = in_batches(network.eval(), self.clouds[row].view(-1, self.points, 3))
        own = np.flatnonzero(self.owners == self.kinds[row])
        return own[logits.flatten(0, 1)[: self.lengths[row], own].argmax(1).numpy()]

    def score(self, network: nn.Module) -> dict[str, float]:
        by_kind: dict[int, list[np.ndarray]] = {}
        for row in np.flatnonzero(self.test).tolist():
            truth, own = self.labels[row, : self.lengths[row]], self.owners == self.kinds[row]
            counts = metrics.overlaps(truth, self.predict(network, row), len(own))
            by_kind.setdefault(self.kinds[row], []).append(counts[:, own])
        measure = metrics.partnet if self.convention == "partnet" else metrics.shapenetpart
        return measure([np.stack(counts) for counts in by_kind.values()])
