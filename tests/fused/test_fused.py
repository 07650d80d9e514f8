from itertools import combinations

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy.spatial.transform import Rotation
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import normalize

from pcl_kit import metrics
from pcl_kit.data.prepare import UP_AXES, standing_up
from pcl_kit.fused import metric, space
from pcl_kit.fused.descriptors import descriptions, outline_histograms, patch_grid, six_ways
from pcl_kit.fused.graph import diffuse, random_walk
from pcl_kit.fused.merging import merge
from pcl_kit.fused.partition import Partitions, choose_count, settle, silhouette
from pcl_kit.fused.sharpening import sharpen
from pcl_kit.fused.size import believable, size_code, size_evidence
from pcl_kit.geometry.patches import patches
from pcl_kit.models.whitening import Whitening


def surface_grid(clouds):
    return descriptions(clouds)["surfaces"]


def pair_histogram(clouds):
    return descriptions(clouds)["pairs"]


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


def test_unequal_clusters_are_kept_and_numbered_by_size():
    x, y = blobs([30, 200, 15, 80])
    labels = Partitions(F.normalize(x), F.normalize(x)).best(4)
    assert metrics.accuracy(y, labels) == 1
    assert np.bincount(labels).tolist() == [200, 80, 30, 15]


def test_a_large_class_with_sub_types_stays_whole_where_the_consensus_splits_it():
    rng = np.random.default_rng(0)
    kind, sub_type = np.repeat([0, 1, 2, 3], [600, 20, 20, 20]), rng.integers(4, size=660)
    x = np.c_[np.eye(4)[kind], 0.45 * np.eye(4)[sub_type] * (kind == 0)[:, None]]
    x = F.normalize(torch.tensor(x + rng.normal(0, 0.05, x.shape)).float())
    partitions = Partitions(F.normalize(x - x.mean(0)), x)
    assert metrics.accuracy(kind, partitions.candidates(4)["consensus"]) < 0.7
    assert metrics.accuracy(kind, partitions.best(4)) == 1


@pytest.mark.parametrize("evenness", [0, 0.3, 1])
def test_merging_equals_the_plain_version(evenness):
    x = normalize(np.random.default_rng(0).normal(size=(60, 5)))
    leaves = np.random.default_rng(1).permutation(np.r_[:12, np.arange(48) % 5])
    tree, groups = merge(x, leaves, evenness), [{i} for i in range(12)]

    def cost(pair):
        a, b = (x[np.isin(leaves, list(group))] for group in pair)
        gap = 1 - np.prod(normalize([a.mean(0), b.mean(0)]), axis=0).sum()
        return gap * (len(a) * len(b) / (len(a) + len(b))) ** evenness

    while len(groups) > 1:
        a, b = min(combinations(groups, 2), key=cost)
        groups = [group for group in groups if group not in (a, b)] + [a | b]
        plain = [next(i for i, group in enumerate(groups) if leaf in group) for leaf in leaves]
        assert metrics.accuracy(plain, tree.cut(len(groups))) == 1


def test_settling_repairs_scattered_mistakes():
    x, y = blobs([60, 60, 20])
    damaged = np.where(np.arange(140) % 20 == 0, (y + 1) % 3, y)
    assert np.array_equal(settle(F.normalize(x), F.normalize(x), damaged), y)


def test_a_learned_metric_ignores_what_varies_within_a_kind():
    generator, kinds = torch.Generator().manual_seed(0), torch.arange(200) // 5
    x = torch.randn(200, 12, generator=generator) * torch.tensor([0.05] * 6 + [5] * 6)
    x[:, :6] += torch.randn(40, 6, generator=generator)[kinds] * 3
    mapped = metric.learn_metric(x, kinds)(x)
    assert (kinds[torch.cdist(x, x).fill_diagonal_(99).argmin(1)] == kinds).float().mean() < 0.5
    assert (kinds[(mapped @ mapped.T).fill_diagonal_(-1).argmax(1)] == kinds).float().mean() > 0.9


def test_unseen_views_are_predicted_by_kernel_ridge_regression():
    forms, views = F.normalize(blobs([20, 20])[0]), torch.rand(25, 1152)
    seen = metric.fixed_metric("views")(views)
    expected = KernelRidge(0.1, kernel="rbf", gamma=1).fit(forms[:25], seen).predict(forms)
    assert np.allclose(space.views_of_all(forms, views), normalize(expected), atol=1e-3)


def test_sharpening_favours_directions_on_which_neighbours_agree():
    x, y = blobs([100, 100, 100])
    z = (x - x.mean(0)) @ sharpen(x)
    spread_between = torch.stack([z[y == k].mean(0) for k in range(3)]).var(0)
    assert set(spread_between.topk(2).indices.tolist()) == {62, 63}


def test_silhouette_matches_scikit_learn():
    rng = np.random.default_rng(0)
    x, labels = rng.normal(size=(40, 5)), np.append(rng.integers(3, size=39), 7)
    assert silhouette(normalize(x), labels) == pytest.approx(
        silhouette_score(x, labels, metric="cosine")
    )


def test_weak_evidence_gives_a_wide_range():
    def plausible(x):
        return choose_count(Partitions(F.normalize(x), F.normalize(x)).evidence())[1]

    low, high = plausible(blobs([60] * 5)[0])
    assert low <= 5 <= high <= 7
    assert np.ptp(plausible(torch.randn(300, 20, generator=torch.Generator().manual_seed(0)))) > 5


def test_size_counts_only_where_it_follows_the_shape():
    x, y = blobs([50, 50, 50])
    by_class, rng = torch.tensor(2.0**y).float()[:, None].expand(-1, 4), np.random.default_rng(0)
    units = torch.tensor(rng.choice([1, 100, 1000], (150, 1))).float()
    assert torch.allclose(size_code(by_class * units), size_code(by_class), atol=1e-4)
    assert size_evidence(x, size_code(by_class)) > 0.9
    assert size_evidence(x, size_code(by_class * 10 ** torch.tensor(rng.random((150, 1))))) == 0
    assert size_evidence(x, size_code(1 + 1e-4 * by_class)) == 0  # normalised, up to rounding


def test_a_size_in_inches_gives_way_to_that_of_similar_shapes():
    metres = torch.tensor([[1.0], [1.1], [0.9]]).expand(-1, 4)
    similar, new = size_code(metres).expand(2, -1, -1, -1), torch.tensor([[1.2], [39.4]])
    found = believable(codes := size_code(new.expand(-1, 4)), similar)
    assert torch.equal(found[0], codes[0]) and torch.allclose(found[1], similar[1].mean(0))


def test_six_ways_equal_the_turned_clouds_surfaces(clouds):
    grid = patch_grid(clouds[:4], *patches(clouds[:4]))
    for way, up in zip(six_ways(grid).unbind(1), UP_AXES, strict=True):
        turned = clouds[:4] @ torch.tensor(standing_up(up)).float()
        assert torch.allclose(way, surface_grid(turned)[:, : way.shape[1]], atol=2e-3)


def test_pairs_ignore_rotation_and_count_a_planes_pairs_as_flat(clouds):
    rotation = torch.tensor(Rotation.random(1, 0).as_matrix()).float()
    apart = torch.cdist(pair_histogram(clouds[:4]), pair_histogram(clouds[:4] @ rotation))
    assert apart.diagonal().mean() < 0.1 and apart.argmin(1).tolist() == [0, 1, 2, 3]
    plane = torch.rand(1, 256, 3) * torch.tensor([1, 1, 0]) @ rotation
    shares = pair_histogram(plane).square().view(10, 4, 4, 4).sum(0)
    assert shares[3, 0, 0] > 0.98 and shares.sum() == pytest.approx(1, abs=1e-3)


def test_descriptors_ignore_point_order_and_surfaces_ignore_mirroring(clouds):
    surfaces = surface_grid(clouds[:4])
    assert torch.allclose(
        surfaces, surface_grid(clouds[:4].flip(1) * torch.tensor([-1, 1, 1])), atol=1e-3
    )
    outlines = outline_histograms(clouds[:8])
    nearest = torch.cdist(outlines, outline_histograms(clouds[:8].flip(1))).argmin(1)
    assert nearest.tolist() == list(range(8))
