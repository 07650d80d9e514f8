"""The fused recipe on ModelNet40: `python -m benchmarks.accuracy MODELNET40 [CASE ...]`.

Every case uses the estimator's defaults unless its name says otherwise. Features are cached, so
only the first fit of new shapes shows the full time.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from pcl_kit import PointCluster, load_shapes, metrics
from pcl_kit.data.collection import Shapes
from pcl_kit.viz.tables import mean_and_spread

SEEDS = (0, 1, 2)
WELL_SEPARATED = ["airplane", "chair", "guitar", "car", "bottle", "bed", "toilet", "monitor"]
WELL_SEPARATED += ["table", "plant"]

Case = Callable[[int], dict[str, float]]


def fit(shapes: Shapes, seed: int, **settings: Any) -> dict[str, float]:
    start = time.perf_counter()
    model = PointCluster(len(shapes.classes), random_state=seed).set_params(**settings)
    labels, found = shapes.true_labels(), model.fit_predict(shapes.clouds)
    right = metrics.match_clusters(labels, found) == labels
    return metrics.scores(labels, found) | {
        "K": model.n_clusters_,
        "lost": (pd.Series(right).groupby(labels).mean() < 0.5).sum(),  # classes under half right
        "seconds": time.perf_counter() - start,
    }


def held_out(shapes: Shapes, seed: int) -> dict[str, float]:
    """Fit four fifths and predict the rest, naming clusters by the fitted shapes alone."""
    rows, labels = np.random.default_rng(seed).permutation(len(shapes)), shapes.true_labels()
    new, seen = np.split(rows, [len(rows) // 5])
    model = PointCluster(len(shapes.classes), random_state=seed).fit(shapes.take(seen).clouds)
    matched = metrics.match_clusters(labels[seen], model.labels_)
    names = dict(zip(model.labels_, matched, strict=True))
    start = time.perf_counter()
    predicted = model.predict(shapes.take(new).clouds)
    return {
        "shapes/s": len(new) / (time.perf_counter() - start),
        "ACC": float(np.mean([names[cluster] for cluster in predicted] == labels[new])),
        "fitted ACC": float(np.mean(matched == labels[seen])),
    }


def changed(
    shapes: Shapes, change: Callable[[np.ndarray, np.random.Generator], np.ndarray]
) -> Shapes:
    rng = np.random.default_rng(0)
    return replace(shapes, clouds=[change(cloud, rng) for cloud in shapes.clouds])


def cases(modelnet: Shapes) -> Iterator[tuple[str, Case]]:
    names = list(modelnet.class_sizes())
    top, following = modelnet.balanced(), modelnet.sample(dict.fromkeys(names[10:20], 255))
    turned = changed(
        top, lambda c, rng: Rotation.from_euler("z", rng.uniform(0, 2 * np.pi)).apply(c)
    )
    y_up = changed(top, lambda c, _: c[:, [0, 2, 1]] * [1, 1, -1])

    def falling(sizes: np.ndarray, order: Any = range(10)) -> Shapes:
        return top.sample({names[c]: round(size) for c, size in zip(order, sizes, strict=True)})

    def drawn(pool: list[str], classes: int, size: int, seed: int) -> Shapes:
        chosen = np.random.default_rng(seed).permutation(pool)[:classes].tolist()
        return modelnet.sample(dict.fromkeys(chosen, size), seed)

    def sparse(shapes: Shapes) -> Shapes:
        return changed(shapes, lambda c, rng: rng.permutation(c)[: rng.integers(20, 201)])

    evenly, steeply = np.linspace(435, 44, 10), np.geomspace(435, 44, 10)
    yield "turned", lambda s: fit(turned, s)
    yield "top10", lambda s: fit(top, s)
    yield "y-up", lambda s: fit(y_up, s)
    yield "top10-no-weights", lambda s: fit(top, s, pretrained=False)
    yield "next10", lambda s: fit(following, s)
    yield "next10-no-weights", lambda s: fit(following, s, pretrained=False)
    yield "falling-evenly", lambda s: fit(falling(evenly), s)
    yield "falling-steeply", lambda s: fit(falling(steeply), s)
    yield (
        "falling-any-order",
        lambda s: fit(falling(evenly, np.random.default_rng(s).permutation(10)), s),
    )
    yield "auto-3", lambda s: fit(drawn(WELL_SEPARATED, 3, 150, s), s, n_clusters="auto")
    yield "auto-5", lambda s: fit(drawn(WELL_SEPARATED, 5, 150, s), s, n_clusters="auto")
    yield "auto-10", lambda s: fit(drawn(WELL_SEPARATED, 10, 150, s), s, n_clusters="auto")
    yield "auto-top10", lambda s: fit(top, s, n_clusters="auto")
    yield "small", lambda s: fit(drawn(names[:10], 4, 50, s), s)
    yield "predict", lambda s: held_out(top, s)
    yield "predict-next10", lambda s: held_out(following, s)
    yield "untuned-5", lambda s: fit(drawn(names[20:], 5, 100, s), s)
    yield "untuned-10", lambda s: fit(drawn(names[20:], 10, 100, s), s)
    yield "sparse", lambda s: fit(sparse(top.sample(dict.fromkeys(top.classes, 100))), s)
    yield (
        "sparse-no-weights",
        lambda s: fit(sparse(top.sample(dict.fromkeys(top.classes, 100))), s, pretrained=False),
    )
    yield "all40", lambda s: fit(modelnet.sample(modelnet.class_sizes()), s)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modelnet")
    parser.add_argument("only", nargs="*")
    arguments = parser.parse_args()
    every = dict(cases(load_shapes(arguments.modelnet)))
    for name in arguments.only or every:
        results = pd.DataFrame([every[name](seed) for seed in SEEDS])
        means = results.filter(regex="ACC|NMI|ARI").agg(mean_and_spread).to_dict()
        each = results.drop(columns=["NMI", "ARI"], errors="ignore").round(3).to_dict("list")
        print(name, means, each, flush=True)


if __name__ == "__main__":
    main()
