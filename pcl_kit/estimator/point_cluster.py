"""`PointCluster`: both recipes as a scikit-learn estimator."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from pcl_kit.data.prepare import Clouds, Prepared, as_list, check_up, prepare
from pcl_kit.errors import InputError
from pcl_kit.estimator.answers import questions
from pcl_kit.estimator.fitted import Fitted
from pcl_kit.estimator.posing import ROOMS, Posing, are_rooms, order_by_content
from pcl_kit.estimator.recipes import fit_fused, fit_published
from pcl_kit.estimator.saved import load_model, save_model
from pcl_kit.estimator.trust import Trust
from pcl_kit.fused.partition import choose_count
from pcl_kit.models.image_towers import DINOV2_NAME
from pcl_kit.training.profiles import Profile, get_profile


@dataclass(frozen=True)
class Placement(Trust):
    labels: np.ndarray  # (N,)
    features: np.ndarray  # (N, D)


@dataclass(frozen=True)
class Assignment(Placement):
    prepared: Prepared


class PointCluster(ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin, BaseEstimator):
    """Clusters 3-D shapes, given as an (N, n, 3) array or a list of (n_i, 3) arrays.

    Args:
        n_clusters: K, or "auto" to choose it.
        recipe: "fused", or "published" for the paper's three stages.
        profile: "quick", "laptop", "full" or a `Profile`.
        pretrained: whether the fused recipe uses DINOv2, or a folder that holds it. The quick
            profile downloads nothing, so there only a folder counts.
        up: the up axis ("z", "y", "-x" and so on), "any" if the shapes share none, or "auto" to
            judge it from the collection.
        clean: whether to remove stray points, zero returns and the ground.
        random_state: the same seed gives the same labels.

    Attributes:
        labels_, confidence_, runner_up_, novelty_, reliable_: each (N,); see `Trust`.
        features_: (N, D), as `transform` gives them.
        names_, answers_: the name of each cluster, and all that `refine` was given.
        tree_: `tree_.cut(k)` gives coarser or finer clusters.
        size_used_: whether real size was part of the features.
        n_clusters_, n_clusters_range_, evidence_: K and, if it was chosen, the plausible range
            and the score of each K.
        up_, outside_weights_: the up axis (or "any") and the outside weights (or None) used.
        headings_: "aligned", or "stored" if the published recipe kept them, as they agreed.
    """

    def __init__(
        self,
        n_clusters: int | str = 10,
        *,
        recipe: str = "fused",
        profile: str | Profile = "laptop",
        pretrained: bool | str | Path = True,
        up: str = "auto",
        clean: bool = True,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.recipe = recipe
        self.profile = profile
        self.pretrained = pretrained
        self.up = up
        self.clean = clean
        self.random_state = random_state

    def fit(
        self, X: Clouds, y: object = None, renderings: Sequence[Sequence[Path]] | None = None
    ) -> PointCluster:
        """`y` is ignored. `renderings`, image files per shape, serve the published recipe."""
        self.fit_assign(X, renderings)
        return self

    def fit_assign(
        self, X: Clouds, renderings: Sequence[Sequence[Path]] | None = None, axis: str = "auto"
    ) -> Assignment:
        """Fit, and return what `assign` would.

        `axis` is the one that the files call up. Unlike `up`, it does not say that shapes obey.
        """
        self.check_settings()
        profile, seed = get_profile(self.profile), self._seed()
        k = None if self.n_clusters == "auto" else int(self.n_clusters)
        headings = "auto" if self.recipe == "published" else "aligned"
        clouds = as_list(X)
        order = order_by_content(clouds)
        if are_rooms(clouds := [clouds[row] for row in order]):
            warnings.warn(ROOMS, stacklevel=2)
        axis = axis if self.up == "auto" else self.up
        shapes = prepare(clouds, profile.cloud_points, axis, headings, self.clean)
        _check_enough(shapes.points, k)
        posing, shapes = Posing.learn(shapes, self.up, bool(self.clean))
        if renderings is not None and len(renderings) == len(order):
            renderings = [renderings[row] for row in order]
        weights: bool | Path = False
        if self.recipe == "published":
            fitted = fit_published(shapes, k, profile, seed, renderings)
        else:
            if isinstance(self.pretrained, str | os.PathLike):
                weights = Path(self.pretrained).expanduser()
            else:
                weights = bool(self.pretrained) and profile.downloads
            fitted = fit_fused(shapes, k, profile, seed, weights)
        outside = weights.name if isinstance(weights, Path) else DINOV2_NAME if weights else None
        plausible = choose_count(fitted.evidence)[1] if k is None else (k, k)
        self._adopt(posing, fitted.take(back := order.argsort()), outside, plausible)
        if empty := sorted(set(range(self.n_clusters_)) - set(self.labels_)):
            warnings.warn(f"clusters {empty} ended up empty", ConvergenceWarning, stacklevel=2)
        return Assignment(**vars(self.placement()), prepared=shapes.take(back))

    def placement(self) -> Placement:
        """All that is known about each fitted shape."""
        return Placement(
            self.confidence_, self.runner_up_, self.novelty_, self.labels_, self.features_
        )

    def assign(self, X: Clouds, up: str | None = None) -> Assignment:
        """Place shapes in the fitted clusters. `up` defaults to the fitted shapes' axis."""
        check_is_fitted(self)
        shapes = self._posing(X, up)
        features, labels, trust = self._fitted.place(shapes)
        return Assignment(
            **vars(trust), labels=labels.numpy(), features=features.numpy(), prepared=shapes
        )

    def predict(self, X: Clouds) -> np.ndarray:
        """(N,) clusters."""
        return self.assign(X).labels

    def transform(self, X: Clouds) -> np.ndarray:
        """(N, D) features of length 1, in which similar shapes are close."""
        return self.assign(X).features

    def questions(self, n: int) -> np.ndarray:
        """The positions of up to `n` fitted shapes that are most worth naming, best first."""
        check_is_fitted(self)
        if not isinstance(n, Integral) or n < 1:
            raise InputError(f"the number of questions must be a whole number from 1, not {n!r}")
        return questions(self._fitted.features, n, self.answers_)

    def refine(self, answers: Mapping[int, str]) -> PointCluster:
        """Give fitted shapes these names, by position, and carry them to the rest.

        One name in a cluster names it, two split it, and the same name in two merges them.
        """
        check_is_fitted(self)
        for position, name in answers.items():
            if not isinstance(position, Integral) or not 0 <= position < len(self.labels_):
                raise InputError(f"{position!r} is no position from 0 to {len(self.labels_) - 1}")
            if not isinstance(name, str) or not name.strip():
                raise InputError(f"the name for shape {position} must be text, not {name!r}")
        if len(answers):
            fitted = self._fitted.refined({int(row): str(name) for row, name in answers.items()})
            self._adopt(self._posing, fitted, self.outside_weights_, (fitted.n_clusters,) * 2)
        return self

    def save(self, folder: str | Path) -> None:
        """Write model.json and weights.safetensors."""
        check_is_fitted(self)
        params = self.get_params() | {"profile": get_profile(self.profile).name}
        params = {name: _as_json(value) for name, value in params.items()}
        notes = {
            "params": params,
            "outside": self.outside_weights_,
            "range": self.n_clusters_range_,
        }
        save_model(Path(folder).expanduser(), self._posing, self._fitted, notes)

    @classmethod
    def load(cls, folder: str | Path) -> PointCluster:
        posing, fitted, notes = load_model(Path(folder).expanduser())
        model = cls(**notes["params"])
        model._adopt(posing, fitted, notes["outside"], tuple(notes["range"]))
        return model

    def check_settings(self) -> None:
        """Raise `InputError` for a bad setting. `fit` does this first."""
        k, seed = self.n_clusters, self.random_state
        if k != "auto" and (isinstance(k, bool) or not isinstance(k, Integral) or int(k) < 1):
            raise InputError(f"n_clusters must be a whole number from 1, or 'auto', not {k!r}")
        if self.recipe not in ("fused", "published"):
            raise InputError(f"recipe must be fused or published, not {self.recipe!r}")
        if isinstance(seed, Integral) and not 0 <= int(seed) < 2**32:
            raise InputError(f"the seed must be from 0 to 2**32 - 1, not {seed}")
        get_profile(self.profile)
        check_up(self.up)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.input_tags.allow_nan = True  # such points are dropped
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def _adopt(
        self, posing: Posing, fitted: Fitted, outside: str | None, plausible: tuple[int, ...]
    ) -> None:
        self._posing, self._fitted, trust = posing, fitted, fitted.trust
        self.up_, self.headings_, self.outside_weights_ = posing.up, posing.headings, outside
        self.size_used_ = bool(getattr(fitted.network, "size_weight", 0) > 0)
        self.n_clusters_, self.n_clusters_range_ = fitted.n_clusters, plausible
        self.evidence_, self.tree_ = fitted.evidence, fitted.tree
        self._n_features_out = fitted.features.shape[1]
        self.labels_, self.runner_up_ = fitted.labels.numpy().copy(), trust.runner_up
        self.confidence_, self.novelty_ = trust.confidence, trust.novelty
        self.reliable_, self.features_ = trust.reliable, fitted.features.numpy().copy()
        self.names_, self.answers_ = list(fitted.names), dict(fitted.answers)


def _check_enough(points: Tensor, n_clusters: int | None) -> None:
    wanted = max(2, n_clusters or 3)
    distinct = len({hash(cloud.numpy().tobytes()) for cloud in points})
    if distinct < wanted:
        task = f"{n_clusters} clusters need" if n_clusters else "choosing K needs"
        raise InputError(f"{task} at least {wanted} different shapes, and there are {distinct}")


def _as_json(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Path):
        return str(value)
    return None if isinstance(value, np.random.RandomState) else value
