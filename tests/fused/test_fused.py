import numpy as np
import pytest
import torch
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import normalize

from pcl_kit import metrics
from pcl_kit.fused.counting import choose_count, silhouette
from pcl_kit.fused.descriptors import outline_histograms, surface_grid
from pcl_kit.fused.graph import consensus, diffuse, random_walk
from pcl_kit.fused.sharpening import sharpen
from pcl_kit.fused.size import size_evidence
from pcl_kit.models.whitening import Whitening


def blobs(sizes):
    x, y = make_blobs(sizes, n_features=80, cluster_std=4, random_state=0)
    return torch.tensor(x, dtype=torch.float32), y


def test_whitening_is_scaled_pca():
    x = blobs([30, 30, 30])[0]
    pca = PCA(2).fit(x)
    expected = normalize(pca.transform(x) / pca.singular_values_**0.5)
    assert np.allclose(Whitening.fit(x, 2)(x).abs(), np.abs(expected), atol=1e-3)


def test_diffusion_is_repeated_averaging_over_the_symmetric_graph():
    nearest = torch.tensor([[0, 1], [1, 0], [2, 1]])
    step = np.array([[2, 2, 0], [2, 2, 1], [0, 1, 2]]) / [[4], [5], [3]]
    x = np.random.default_rng(0).normal(size=(3, 4))
    expected = normalize(step @ step @ x)
    assert np.allclose(
        diffuse(x, random_walk(nearest), 2), normalize(expected - expected.mean(0)), atol=1e-2
    )


def test_consensus_keeps_unequal_clusters_and_numbers_them_by_size():
    x, y = blobs([30, 200, 15, 80])
    labels = consensus(torch.nn.functional.normalize(x), 4)
    assert metrics.accuracy(y, labels) == 1
    assert np.bincount(labels).tolist() == [200, 80, 30, 15]


def test_sharpening_favours_directions_on_which_neighbours_agree():
    x, y = blobs([100, 100, 100])
    z = (x - x.mean(0)) @ sharpen(x)
    spread_between = torch.stack([z[y == k].mean(0) for k in range(3)]).var(0)
    assert set(spread_between.topk(2).indices.tolist()) == {62, 63}


def test_silhouette_matches_scikit_learn():
    rng = np.random.default_rng(0)
    x, labels = rng.normal(size=(40, 5)), np.append(rng.integers(3, size=39), 7)
    assert silhouette(x, labels) == pytest.approx(silhouette_score(x, labels, metric="cosine"))
    assert choose_count({2: 0.1, 3: 0.47, 4: 0.5, 5: 0.46, 6: 0.3}) == (4, (3, 5))


def test_size_counts_only_where_it_follows_the_shape():
    x, y = blobs([50, 50, 50])
    by_class = torch.tensor(y).float()
    assert size_evidence(x, by_class) > 0.9
    assert size_evidence(x, torch.randn(150, generator=torch.Generator().manual_seed(0))) < 0.1
    assert size_evidence(x, 1e-4 * by_class) == 0  # normalised clouds, up to rounding


def test_descriptors_ignore_point_order_and_surfaces_ignore_mirroring(clouds):
    surfaces = surface_grid(clouds[:4])
    assert torch.allclose(
        surfaces, surface_grid(clouds[:4].flip(1) * torch.tensor([-1, 1, 1])), atol=1e-3
    )
    outlines = outline_histograms(clouds[:8])
    nearest = torch.cdist(outlines, outline_histograms(clouds[:8].flip(1))).argmin(1)
    assert nearest.tolist() == list(range(8))
