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

from pcl_kit.clustering.reliable import agreement_with, neighbours_for
from pcl_kit.data.prepare import Clouds, Prepared, check_up, prepare
from pcl_kit.errors import InputError
from pcl_kit.estimator.recipes import Fitted, fit_fused, fit_published
from pcl_kit.estimator.saved import load_model, save_model
from pcl_kit.fused.counting import choose_count
from pcl_kit.models.image_towers import DINOV2_NAME
from pcl_kit.training.profiles import Profile, get_profile

_NEIGHBOURS, _RELIABLE = 20, 0.9  # N_s and lambda behind `confidence_` and `reliable_`


@dataclass(frozen=True)
class Assignment:
    labels: np.ndarray  # (N,)
    confidence: np.ndarray  # (N,) the share of the nearest fitted shapes in the same cluster
    features: np.ndarray  # (N, D)
    prepared: Prepared

    @property
    def reliable(self) -> np.ndarray:
        return self.confidence > _RELIABLE


class PointCluster(ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin, BaseEstimator):
    """Clusters 3-D shapes, given as an (N, n, 3) array or a list of (n_i, 3) arrays.

    Args:
        n_clusters: K, or "auto" to choose it.
        recipe: "fused", or "published" for the paper's three stages.
        profile: "quick", "laptop", "full" or a `Profile`.
        pretrained: whether the fused recipe uses DINOv2, or a folder that holds it. The quick
            profile downloads nothing, so there only a folder counts.
        up: the up axis ("z", "y", "-x" and so on), or "auto" to judge it from the collection.
        random_state: the same seed gives the same labels.

    Attributes:
        labels_, confidence_, reliable_: each (N,).
        n_clusters_, n_clusters_range_, evidence_: K and, if it was chosen, the plausible range
            and the score of each K.
        up_, outside_weights_: the up axis and the outside weights (or None) that were used.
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
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.recipe = recipe
        self.profile = profile
        self.pretrained = pretrained
        self.up = up
        self.random_state = random_state

    def fit(
        self, X: Clouds, y: object = None, renderings: Sequence[Sequence[Path]] | None = None
    ) -> "PointCluster":
        """`y` is ignored. `renderings`, image files per shape, serve the published recipe."""
        self.fit_assign(X, renderings)
        return self

    def fit_assign(
        self, X: Clouds, renderings: Sequence[Sequence[Path]] | None = None
    ) -> Assignment:
        """Fit, and return all that is known about each fitted shape."""
        self.check_settings()
        profile, seed = get_profile(self.profile), self._seed()
        k = None if self.n_clusters == "auto" else int(self.n_clusters)
        headings = "auto" if self.recipe == "published" else "aligned"
        shapes = prepare(X, profile.cloud_points, self.up, headings)
        _check_enough(shapes.points, k)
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
        self._adopt(fitted, profile.cloud_points, shapes.up, outside)
        if empty := sorted(set(range(self.n_clusters_)) - set(self.labels_)):
            warnings.warn(f"clusters {empty} ended up empty", ConvergenceWarning, stacklevel=2)
        return Assignment(self.labels_, self.confidence_, fitted.features.numpy(), shapes)

    def assign(self, X: Clouds, up: str | None = None) -> Assignment:
        """Place shapes in the fitted clusters. `up` defaults to the fitted shapes' axis."""
        check_is_fitted(self)
        shapes = prepare(X, self._cloud_points, up or self.up_, self.headings_)
        features, labels = self._fitted.place(shapes)
        return Assignment(
            labels.numpy(), self._confidence(features, labels), features.numpy(), shapes
        )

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
        learned = {
            "cloud_points": self._cloud_points,
            "up": self.up_,
            "outside": self.outside_weights_,
        }
        save_model(Path(folder).expanduser(), self._fitted, {"params": params, "learned": learned})

    @classmethod
    def load(cls, folder: str | Path) -> "PointCluster":
        fitted, notes = load_model(Path(folder).expanduser())
        model = cls(**notes["params"])
        model._adopt(fitted, **notes["learned"])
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

    def _adopt(self, fitted: Fitted, cloud_points: int, up: str, outside: str | None) -> None:
        self._fitted, self._cloud_points = fitted, cloud_points
        self.up_, self.headings_, self.outside_weights_ = up, fitted.headings, outside
        self.n_clusters_, self.evidence_ = fitted.n_clusters, fitted.evidence
        given = (fitted.n_clusters, fitted.n_clusters)
        self.n_clusters_range_ = choose_count(fitted.evidence)[1] if fitted.evidence else given
        self._n_features_out = fitted.features.shape[1]
        self.labels_ = fitted.labels.numpy().copy()
        self.confidence_ = self._confidence(fitted.features, fitted.labels)
        self.reliable_ = self.confidence_ > _RELIABLE

    def _confidence(self, features: Tensor, labels: Tensor) -> np.ndarray:
        known = self._fitted
        neighbours = neighbours_for(_NEIGHBOURS, len(known.labels), known.n_clusters)
        return agreement_with(features, labels, known.features, known.labels, neighbours).numpy()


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
