"""Plots of training and of clusters."""

from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from pcl_kit.viz.colours import colours
from pcl_kit.viz.embedding import flat_map


def curves(losses: ArrayLike, names: Sequence[str]) -> Figure:
    """Losses (steps, terms), each smoothed over a fortieth of the run."""
    frame = pd.DataFrame(np.asarray(losses), columns=list(names))
    figure, axes = plt.subplots(figsize=(7, 3.2))
    frame.rolling(1 + len(frame) // 40, min_periods=1).mean().plot(ax=axes, linewidth=1.3)
    axes.set(xlabel="training step", ylabel="loss")
    sns.move_legend(axes, "upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def feature_maps(
    features: Mapping[str, ArrayLike], labels: ArrayLike, classes: Sequence[str]
) -> Figure:
    """A t-SNE map of each named (N, D) feature set, coloured by label."""
    figure, panels = _map_panels(list(features))
    for panel, values in zip(panels, features.values(), strict=True):
        rows, xy = flat_map(np.asarray(values))
        panel.scatter(xy[:, 0], xy[:, 1], s=7, c=colours(np.asarray(labels)[rows]), linewidths=0)
    for label, name in enumerate(classes):
        panel.scatter([], [], color=colours(label), label=name.replace("$", r"\$"))
    figure.legend(loc="outside right center", frameon=False, fontsize=9)
    return figure


def label_maps(features: ArrayLike, labels: Mapping[str, ArrayLike]) -> Figure:
    """One t-SNE map of features (N, D), coloured by each named labelling in turn."""
    rows, xy = flat_map(np.asarray(features))
    figure, panels = _map_panels(list(labels))
    for panel, values in zip(panels, labels.values(), strict=True):
        panel.scatter(xy[:, 0], xy[:, 1], s=7, c=colours(np.asarray(values)[rows]), linewidths=0)
    return figure


def _map_panels(titles: Sequence[str]) -> tuple[Figure, list[Axes]]:
    columns = min(3, len(titles))
    rows = -(-len(titles) // columns)
    figure = plt.figure(figsize=(3.2 * columns + 1, 3.2 * rows))
    style = {"xlabel": "t-SNE 1", "ylabel": "t-SNE 2", "xticks": [], "yticks": []}
    panels = [figure.add_subplot(rows, columns, i + 1, **style) for i in range(len(titles))]
    for panel, title in zip(panels, titles, strict=True):
        panel.set_title(title, parse_math=False)
    return figure, panels


def confusion(labels: ArrayLike, clusters: ArrayLike, classes: Sequence[str]) -> Figure:
    """How many shapes of each class fall in each cluster, with clusters sorted by main class."""
    counts = pd.crosstab(np.asarray(labels), np.asarray(clusters))
    counts = counts[counts.idxmax().sort_values(kind="stable").index].rename(
        dict(enumerate(classes))
    )
    figure, axes = plt.subplots(figsize=(6, 4.2))
    sns.heatmap(counts, annot=True, fmt="d", cmap="Blues", cbar=False, mask=counts == 0, ax=axes)
    axes.set(xlabel="cluster", ylabel="true class")
    axes.grid(False)
    return figure


def cluster_count_evidence(
    evidence: Mapping[int, float], chosen: int, plausible: Sequence[int]
) -> Figure:
    """The score of each number of clusters, with the choice and the plausible range."""
    figure, axes = plt.subplots(figsize=(6.5, 3))
    low, high = plausible
    axes.axvspan(low - 0.4, high + 0.4, color="0.88", label=f"plausible: {low} to {high}")
    axes.plot(list(evidence), list(evidence.values()), marker="o", markersize=4)
    axes.axvline(chosen, color="black", linestyle="--", label=f"chosen: {chosen}")
    axes.set(xlabel="number of clusters K", ylabel="evidence")
    axes.locator_params(axis="x", integer=True)
    axes.legend(frameon=False)
    return figure


def label_curves(runs: pd.DataFrame) -> Figure:
    """Score against the amount of labels, with a panel for each data set that has several."""
    several = runs.groupby("Data").Labels.transform("nunique") > 1
    runs = runs[several] if several.any() else runs
    long = runs.melt(["Data", "Backbone", "Labels"], ["Pre-trained", "Scratch"], "Start", "score")
    groups = long.groupby("Data", sort=False)
    figure, panels = plt.subplots(
        1, len(groups), figsize=(2 + 3.6 * len(groups), 3.2), squeeze=False
    )
    for panel, (name, own) in zip(panels[0], groups, strict=True):
        lines = {"hue": "Backbone", "style": "Start", "legend": panel is panels[0, -1]}
        sns.lineplot(own, x="Labels", y="score", errorbar="sd", marker="o", ax=panel, **lines)
        panel.set_title(name, parse_math=False)
    sns.move_legend(panel, "upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure
