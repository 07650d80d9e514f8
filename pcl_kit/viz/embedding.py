"""A 2-D map of features."""

import numpy as np
from sklearn.manifold import TSNE
from sklearn.preprocessing import normalize

from pcl_kit.cache import ArrayStore
from pcl_kit.fingerprints import fingerprint

_MOST_POINTS = 1500


def flat_map(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """t-SNE of features (N, D), on a random sample if N is large: rows (R,) and places (R, 2)."""
    rows = np.random.default_rng(0).permutation(len(features))[:_MOST_POINTS]
    if len(rows) < 2:
        return rows, np.zeros((1, 2))
    start = "pca" if len(np.unique(features[rows], axis=0)) > 2 else "random"
    tsne = TSNE(
        perplexity=min(30, len(rows) / 4), max_iter=400, init=start, angle=0.7, random_state=0
    )
    store, key = ArrayStore("maps"), fingerprint(flat_map, features[rows])
    if not (known := store.get([key])):
        store.put(known := {key: tsne.fit_transform(normalize(features[rows]))})
    return rows, known[key]
