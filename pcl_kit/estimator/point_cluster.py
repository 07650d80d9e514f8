"""`PointCluster`: both recipes as a scikit-learn estimator."""

import os
import warnings
from collections.abc import Sequence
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
from pcl_kit.estimator.fitted import Fitted
from pcl_kit.estimator.posing import ROOMS, Posing, are_rooms, order_by_content
from pcl_kit.estimator.recipes import fit_fused, fit_published
from pcl_kit.estimator.saved import load_model, save_model
from pcl_kit.estimator.trust import Trust
from pcl_kit.fused.partition import choose_count
from pcl_kit.models.image_towers import DINOV2_NAME
from pcl_kit.training.profiles import Profile, get_profile


@dataclass(frozen=True)
class Assignment(Trust):
    labels: np.ndarray  # (N,)
    features: np.ndarray  # (N, D)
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
    ) -> "PointCluster":
        """`y` is ignored. `renderings`, image files per shape, serve the published recipe."""
        self.fit_assign(X, renderings)
        return self

    def fit_assign(
        self, X: Clouds, renderings: Sequence[Sequence[Path]] | None = None, axis: str = "auto"
    ) -> Assignment:
        """Fit, and return all that is known about each fitted shape.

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
        self._adopt(posing, fitted := fitted.take(back := order.argsort()), outside, plausible)
        if empty := sorted(set(range(self.n_clusters_)) - set(self.labels_)):
            warnings.warn(f"clusters {empty} ended up empty", ConvergenceWarning, stacklevel=2)
        return _assignment(fitted.features, fitted.labels, fitted.trust, shapes.take(back))

    def assign(self, X: Clouds, up: str | None = None) -> Assignment:
        """Place shapes in the fitted clusters. `up` defaults to the fitted shapes' axis."""
        check_is_fitted(self)
        shapes = self._posing(X, up)
        return _assignment(*self._fitted.place(shapes), shapes)

    def predict(self, X: Clouds) -> np.ndarray:
        """(N,) clusters."""
        return self.assign(X).labels

    def transform(self, X: Clouds) -> np.ndarray:
        """(N, D) features of length 1, in which similar shapes are close."""
        return self.assign(X).features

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
    def load(cls, folder: str | Path) -> "PointCluster":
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
        self.reliable_ = trust.reliable


def _assignment(features: Tensor, labels: Tensor, trust: Trust, shapes: Prepared) -> Assignment:
    found = labels.numpy().copy(), features.numpy().copy(), shapes
    return Assignment(trust.confidence, trust.runner_up, trust.novelty, *found)


def _check_enough(points: Tensor, n_clusters: int | None) -> None:
    wanted = max(2, n_clusters or 3)
    distinct = len({hash(cloud.numpy().tobytes()) for cloud in points})
    if distinct < wanted:
        task = f"{n_clusters} clusters need" if n_clusters else "choosing K needs"
        raise InputError(f"{task} at least {wanted} different shapes, and there are {distinct}")


def _as_json(value: Any) -> Any:
    if isinstance(value, np.random.RandomState):
        return None
    return (
        value.item()
        if isinstance(value, np.generic)
        else str(value)
        if isinstance(value, Path)
        else value
    )
