"""A clustered collection, in which any shape can be placed."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from pcl_kit.clustering.published import classify
from pcl_kit.data.prepare import Prepared
from pcl_kit.estimator.answers import carry, default_name
from pcl_kit.estimator.trust import Surroundings, Trust, surroundings
from pcl_kit.fused.merging import Tree, merge
from pcl_kit.models.heads import ClusterNetwork
from pcl_kit.ops.similarity import most_similar

_VOTERS = 10


@dataclass
class Fitted:
    """Everything that prediction needs. `sizes` is enough to rebuild `network`."""

    recipe: str
    sizes: dict[str, Any]
    network: nn.Module
    n_clusters: int
    features: Tensor  # (N, D) of the fitted shapes
    labels: Tensor  # (N,)
    tree: Tree
    evidence: dict[int, float]  # per K, if K was chosen
    by_vote: bool = True  # whether the nearest fitted shapes decide, or else the network's head
    unaided: Tensor | None = None  # (N,) the clusters before any answer
    answers: dict[int, str] = field(default_factory=dict)  # a user's, by position
    given_names: list[str] | None = None

    def place(self, shapes: Prepared) -> tuple[Tensor, Tensor, Trust]:
        """Features (N, D), clusters (N,), and how far those can be trusted."""
        if isinstance(self.network, ClusterNetwork):
            features, by_head = classify(self.network, shapes.points.float(), self.sizes["points"])
        else:
            features = self.network(shapes)
        labels = vote(features, self.features, self.labels) if self.by_vote else by_head
        around = surroundings(features, labels, self.features, self.labels, self.n_clusters)
        return features, labels, around.trust(self.surroundings)

    @cached_property
    def surroundings(self) -> Surroundings:
        return surroundings(self.features, self.labels, self.features, self.labels, self.n_clusters)

    @property
    def trust(self) -> Trust:
        return self.surroundings.trust(self.surroundings)

    @property
    def names(self) -> list[str]:
        return self.given_names or list(map(default_name, range(self.n_clusters)))

    def refined(self, new: Mapping[int, str]) -> Fitted:
        """With these answers on top of any earlier ones. Clusters keep their order."""
        unaided = self.labels if self.unaided is None else self.unaided
        named = carry(self.features, unaided.numpy(), answers := {**self.answers, **new})
        names = sorted(set(named), key=lambda n: (np.bincount(unaided[named == n]).argmax(), n))
        labels = pd.Index(names).get_indexer(named)
        tree = merge(self.features.numpy(), self.tree.leaves, within=labels)
        kept = self.recipe, self.sizes, self.network, len(names), self.features
        return Fitted(*kept, torch.tensor(labels), tree, {}, True, unaided, answers, names)

    def take(self, rows: np.ndarray) -> Fitted:
        """The same, with the fitted shapes in another order."""
        tree = replace(self.tree, leaves=self.tree.leaves[rows])
        return replace(self, features=self.features[rows], labels=self.labels[rows], tree=tree)


def vote(features: Tensor, known: Tensor, labels: Tensor) -> Tensor:
    """(N,) the cluster of the nearest `known` features, each weighted by its inverse squared
    distance. A fitted shape therefore keeps its own cluster."""
    cosines, nearest = most_similar(features, known, _VOTERS)
    weights = 1 / (1 - cosines).clamp_min(1e-6)
    tally = weights.new_zeros(len(features), int(labels.max()) + 1)
    return tally.scatter_add(1, labels[nearest], weights).argmax(1)
