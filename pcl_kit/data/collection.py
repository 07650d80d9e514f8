"""A collection of shapes, and the paper's way of balancing one."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from pcl_kit.errors import InputError


@dataclass(frozen=True)
class Shapes:
    """N clouds and what is known about them. Labels only ever score a result."""

    clouds: list[np.ndarray]  # each (n_i, 3) float32, finite, in the source's unit
    ids: list[str]  # unique
    labels: np.ndarray | None = None  # (N,) indices into `classes`; -1 is unlabelled
    classes: list[str] = field(default_factory=list)
    split: list[str] | None = None  # "train", "val" or "test"
    parts: list[np.ndarray] | None = None  # each (n_i,), a part label per point
    renderings: list[list[Path]] | None = None  # image files of each shape
    up: str = "auto"  # the up axis, where the source defines one
    skipped: list[tuple[str, str]] = field(default_factory=list)  # (id, reason)

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: np.ndarray) -> Shapes:
        """The shapes at the given positions, in that order."""
        taken: dict[str, Any] = {
            name: [values[row] for row in rows]
            for name in ("clouds", "ids", "split", "parts", "renderings")
            if (values := getattr(self, name)) is not None
        }
        return replace(self, labels=None if self.labels is None else self.labels[rows], **taken)

    def true_labels(self) -> np.ndarray:
        """(N,) labels, for work that cannot do without them."""
        if self.labels is None:
            raise InputError("these shapes have no labels: sort them into one folder per class")
        return self.labels

    def class_sizes(self) -> dict[str, int]:
        """Shapes per class, largest first."""
        labels = self.true_labels()
        counts = np.bincount(labels[labels >= 0], minlength=len(self.classes))
        order = np.argsort(-counts, kind="stable")
        return {self.classes[c]: int(counts[c]) for c in order if counts[c]}

    def sample(self, sizes: dict[str, int], seed: int = 0) -> Shapes:
        """A shuffled random draw of `sizes[name]` shapes per class, relabelled in that order."""
        rng, labels = np.random.default_rng(seed), self.true_labels()
        rows = [
            rng.permutation(np.flatnonzero(labels == self.classes.index(name)))[:size]
            for name, size in sizes.items()
        ]
        relabelled = np.repeat(np.arange(len(rows)), [len(drawn) for drawn in rows])
        order = rng.permutation(len(relabelled))
        drawn = self.take(np.concatenate(rows)[order])
        return replace(drawn, labels=relabelled[order], classes=list(sizes))

    def balanced(self, n_classes: int = 10, seed: int = 0) -> Shapes:
        """The largest classes, each cut to the smallest of them (PointCluster, Section IV-A)."""
        largest = dict(list(self.class_sizes().items())[:n_classes])
        return self.sample(dict.fromkeys(largest, min(largest.values())), seed)
