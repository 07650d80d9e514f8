"""Collections as people really have them."""

import numpy as np
import pytest

from benchmarks import cases
from pcl_kit import PointCluster, metrics
from pcl_kit.data import prepare
from pcl_kit.errors import InputError
from pcl_kit.estimator import recipes


@pytest.fixture(scope="module")
def five(collection):
    return collection.sample(
        dict.fromkeys(["chair", "table", "aeroplane", "lamp", "bookshelf"], 22)
    )


def fitted(shapes, **settings):
    return PointCluster(len(shapes.classes), profile="quick", **settings).fit(shapes.clouds)


@pytest.mark.parametrize("spoil", [cases.with_strays, cases.with_zero_returns, cases.with_ground])
def test_cleaning_restores_the_clusters_and_is_reported(spoil, five):
    spoilt = cases.changed(five, spoil, 0, 0.5)
    found = PointCluster(5, profile="quick").fit_assign(spoilt.clouds)
    assert metrics.accuracy(five.labels, found.labels) > 0.95
    touched = np.array([len(cloud) > 512 for cloud in spoilt.clouds])
    assert (found.prepared.removed.any(1).numpy() == touched).mean() > 0.93
    assert metrics.accuracy(five.labels, fitted(spoilt, clean=False).labels_) < 0.9


@pytest.mark.parametrize(
    ("change", "share", "up"),
    [(cases.tumbled, 1, "any"), (lambda cloud, _: cloud * [1, -1, -1], 0.3, "z")],
)
def test_shapes_are_stood_up_alike(change, share, up, five, tmp_path):
    shapes = cases.changed(five, change, 0, share)
    fitted(shapes).save(tmp_path)
    model = PointCluster.load(tmp_path)
    assert model.up_ == up and metrics.accuracy(five.labels, model.labels_) > 0.93
    assert np.array_equal(model.predict(shapes.clouds), model.labels_)
    assert (model.predict(cases.changed(five, change, 1).clouds) == model.labels_).mean() > 0.9
    assert metrics.accuracy(five.labels, fitted(shapes, up="z").labels_) < 0.93


def test_an_upright_model_places_tumbled_shapes_when_told(five):
    model, tumbled = fitted(five), cases.changed(five, cases.tumbled, 0).clouds
    assert model.up_ == "z"
    assert (model.assign(tumbled, up="any").labels == model.labels_).mean() > 0.9
    old = PointCluster.load(__file__.replace("test_untidy.py", "saved/fused-format-1"))
    with pytest.raises(InputError, match="fit it again"):
        old.assign(tumbled, up="any")


def test_units_may_differ_between_and_within_collections():
    rng = np.random.default_rng(0)
    kind = rng.permutation(np.arange(60) % 3)
    sides = np.array([[0.5, 0.5, 1.7], [3, 3, 4], [4.5, 1.8, 1.5]])[kind]
    scans = [rng.random((200, 3)) * side * rng.uniform(0.9, 1.1) for side in sides]
    mixed = [scan * rng.choice([1, 100, 1000]) for scan in scans]
    for given, later in ((scans, mixed), (mixed, scans)):
        model = PointCluster(3, profile="quick", up="z").fit(given)
        assert model.size_used_ and metrics.accuracy(kind, model.labels_) == 1
        assert np.array_equal(model.predict(later), model.labels_)


@pytest.mark.parametrize("recipe", ["fused", "published"])
def test_the_order_of_the_shapes_changes_nothing(recipe, collection, tiny):
    clouds, order = collection.clouds[:60], np.random.default_rng(0).permutation(60)
    first, second = (
        PointCluster("auto", recipe=recipe, profile=tiny).fit_assign(given)
        for given in (clouds, [clouds[row] for row in order])
    )
    for name in ("labels", "features", "novelty"):
        assert np.array_equal(getattr(first, name)[order], getattr(second, name))
    assert first.prepared.points[order].equal(second.prepared.points)


def test_new_kinds_are_not_reliable(five, collection):
    model = PointCluster(5, profile="quick").fit(five.clouds[:85])
    strangers = collection.sample({"car": 15, "vase": 15, "sofa": 15}).clouds
    blobs = np.random.default_rng(0).normal(size=(20, 512, 3))
    known, unseen, noise = map(model.assign, (five.clouds[85:], strangers, blobs))
    assert known.reliable.mean() >= 0.7 and unseen.reliable.mean() <= 0.15
    assert not noise.reliable.any() and noise.novelty.min() > 1
    assert (known.runner_up != known.labels).all() and set(known.runner_up) <= set(range(5))


def test_the_tree_is_nested_holds_the_clusters_and_is_saved(five, tmp_path):
    fitted(five).save(tmp_path)
    model = PointCluster.load(tmp_path)
    assert metrics.accuracy(model.tree_.cut(5), model.labels_) == 1
    for k in range(1, 20):
        assert len(set(zip(model.tree_.cut(k), model.tree_.cut(k + 1), strict=True))) == k + 1


def test_whole_rooms_get_a_warning(rooms):
    with pytest.warns(UserWarning, match="whole rooms"):
        PointCluster(2, profile="quick").fit([room.xyz for room in rooms])


def test_a_large_collection_is_held_small_and_only_partly_viewed(five, dino, monkeypatch):
    view, viewed = recipes.view_features, []
    monkeypatch.setattr(prepare, "_MANY", 50)
    monkeypatch.setattr(recipes, "VIEWED", 40)
    monkeypatch.setattr(
        recipes, "view_features", lambda c, *a: viewed.append(len(c)) or view(c, *a)
    )
    found = PointCluster(5, profile="quick", pretrained=dino).fit_assign(five.clouds)
    assert viewed == [40] and found.prepared.points.element_size() == 2
    assert metrics.accuracy(five.labels, found.labels) > 0.9
