import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags
from transformers import Dinov2Model, ViTConfig, ViTModel

from pcl_kit import PointCluster, metrics
from pcl_kit.cache import cache_dir
from pcl_kit.data.prepare import prepare
from pcl_kit.errors import InputError
from pcl_kit.models.image_towers import FrozenDinov2


@pytest.mark.parametrize("recipe", ["fused", "published"])
def test_fit_predict_save_and_load(recipe, three_classes, tiny, tmp_path, monkeypatch):
    seen, new = three_classes.clouds[:48], three_classes.clouds[48:]
    model = PointCluster(3, recipe=recipe, profile=tiny)
    labels = model.fit_predict(seen)
    assert metrics.accuracy(three_classes.labels, [*labels, *model.predict(new)]) > 0.85
    assert np.array_equal(model.predict(seen), labels)
    assert (model.up_, model.outside_weights_) == ("z", None)

    model.save(tmp_path / "model")
    loaded = PointCluster.load(tmp_path / "model")
    assert np.array_equal(loaded.labels_, labels)
    assert np.array_equal(loaded.predict(new), model.predict(new))
    assert np.allclose(loaded.transform(new[:1]), model.transform(new)[:1], atol=1e-4)

    monkeypatch.setenv("PCL_KIT_CACHE", str(tmp_path / "empty"))
    assert np.array_equal(clone(model).fit(seen).transform(new), model.transform(new))


@pytest.mark.parametrize(
    "folder", sorted(Path(__file__).parent.glob("saved/*")), ids=lambda p: p.name
)
def test_stored_models_keep_their_predictions(folder):
    with np.load(folder / "expected.npz") as expected:
        found = PointCluster.load(folder).assign(expected["points"])
        assert np.array_equal(found.labels, expected["labels"])
        assert (found.features * expected["features"]).sum(1).min() > 0.98


def test_auto_finds_three_classes(three_classes):
    model = PointCluster("auto", profile="quick").fit(three_classes.clouds)
    assert model.n_clusters_ == 3 == max(model.evidence_, key=model.evidence_.get)
    assert model.n_clusters_range_[0] <= 3 <= model.n_clusters_range_[1]


def test_size_is_used_for_scans_and_ignored_for_arbitrary_units(three_classes, tiny):
    rng = np.random.default_rng(0)
    sizes = rng.permutation(np.repeat([[0.5, 0.5, 1.7], [3, 3, 4], [4.5, 1.8, 1.5]], 20, axis=0))
    scans = [rng.random((rng.integers(20, 200), 3)) * size for size in sizes]
    model = PointCluster(3, profile=tiny, up="z")
    assert metrics.accuracy(sizes[:, 0], model.fit_predict(scans)) > 0.9
    assert not np.allclose(model.transform([1.4 * scans[0]]), model.transform(scans[:1]), atol=0.02)
    cad = three_classes.clouds
    assert np.allclose(model.fit(cad).transform([4 * cad[0]]), model.transform(cad[:1]), atol=0.01)


def test_scikit_learn_conventions(three_classes, tiny, tmp_path):
    model = PointCluster(3, profile=tiny, random_state=None)
    assert clone(model).get_params() == model.get_params()
    for call in (lambda: model.predict(three_classes.clouds), lambda: model.save(tmp_path)):
        with pytest.raises(NotFittedError):
            call()
    pipeline = make_pipeline(FunctionTransformer(np.stack), model).set_params(
        pointcluster__n_clusters=2
    )
    assert set(pipeline.fit_predict(three_classes.clouds)) == {0, 1}
    assert pipeline.transform(three_classes.clouds[:2]).shape == (2, 64)


@pytest.mark.parametrize(("n", "k"), [(2, 1), (2, 2), (5, 5), (3, "auto")])
def test_tiny_collections(three_classes, tiny, n, k):
    model = PointCluster(k, profile=tiny).fit(three_classes.clouds[:n])
    assert len(set(model.labels_)) == model.n_clusters_
    assert np.isfinite(model.transform(three_classes.clouds[-2:])).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_clusters": 0}, "n_clusters"),
        ({"n_clusters": 2.5}, "n_clusters"),
        ({"n_clusters": 5}, "5 different shapes, and there are 4"),
        ({"recipe": "best"}, "recipe"),
        ({"profile": "fast"}, "quick, laptop, full"),
        ({"up": "w"}, "up must be"),
        ({"n_clusters": 2, "pretrained": "no/such/folder"}, "pretrained=False"),
    ],
)
def test_bad_settings_are_named(three_classes, settings, message):
    with pytest.raises(InputError, match=message):
        PointCluster(**settings).fit(2 * three_classes.clouds[:4])


def test_dinov2_from_a_folder_is_used_and_cached(three_classes, tiny, dino):
    clouds, plain = three_classes.clouds[:20], PointCluster(3, profile=tiny, up="z")
    model = clone(plain).set_params(pretrained=dino)
    assert not np.allclose(model.fit_transform(clouds), plain.fit_transform(clouds), atol=0.01)
    assert model.outside_weights_ == "dino"
    stored = (cache_dir() / "views.sqlite").read_bytes()
    assert len(model.fit(clouds[5:]).labels_) == 15
    assert (cache_dir() / "views.sqlite").read_bytes() == stored


def test_dinov2_gets_imagenets_normalisation(dino):
    tower, seen = FrozenDinov2(dino), []
    tower.network.register_forward_pre_hook(lambda _, given: seen.append(given[0]))
    tower(torch.ones(1, 28, 28))
    assert seen[0][0, :, 0, 0].tolist() == pytest.approx([2.2489, 2.4286, 2.64], abs=1e-4)


@pytest.mark.parametrize("fault", ["another model", "a layer short", "other sizes"])
def test_weights_that_are_not_dinov2_are_refused(fault, three_classes, tiny, dino, tmp_path):
    shutil.copytree(dino, folder := tmp_path / "weights")
    config = json.loads((folder / "config.json").read_text())
    if fault == "another model":
        sizes = {name: config[name] for name in ("hidden_size", "num_attention_heads")}
        ViTModel(ViTConfig(**sizes, num_hidden_layers=1)).save_pretrained(folder)
    else:
        config["num_hidden_layers" if fault == "a layer short" else "hidden_size"] *= 2
        config.update(dict.fromkeys(("out_features", "out_indices", "stage_names")))
        (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="another model"):
        PointCluster(2, profile=tiny, pretrained=folder).fit(three_classes.clouds[:6])


def test_tags_and_named_features(three_classes, tiny):
    model = PointCluster(3, profile=tiny).set_output(transform="pandas")
    accepts = get_tags(model).input_tags
    assert accepts.three_d_array and not accepts.two_d_array
    for clouds in (three_classes.clouds, np.stack(three_classes.clouds)):
        table = model.fit_transform(clouds)
        assert table.shape == (60, 64) and table.columns[1] == "pointcluster1"
    assert model.get_feature_names_out().tolist() == table.columns.tolist()


def test_missing_dinov2_is_an_error_and_never_a_switch(three_classes, monkeypatch):
    def offline(*args, **kwargs):
        raise OSError("no connection")

    monkeypatch.setattr(Dinov2Model, "from_pretrained", offline)
    with pytest.raises(InputError, match="no connection.*pretrained=False"):
        PointCluster(2).fit(three_classes.clouds[:6])
    assert PointCluster(2, pretrained=False).fit(three_classes.clouds[:6]).outside_weights_ is None


def test_damaged_and_newer_models_are_refused(three_classes, tiny, tmp_path):
    PointCluster(2, profile=tiny).fit(three_classes.clouds[:6]).save(tmp_path)
    weights, notes = tmp_path / "weights.safetensors", tmp_path / "model.json"
    weights.write_bytes(weights.read_bytes()[:-1] + b"x")
    with pytest.raises(InputError, match="damaged"):
        PointCluster.load(tmp_path)
    notes.write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="newer pcl-kit"):
        PointCluster.load(tmp_path)


def test_a_model_remembers_that_it_kept_the_stored_headings(three_classes, tiny, tmp_path):
    facing_alike = prepare(three_classes.clouds, 128, "z").points.numpy()[..., [1, 0, 2]]
    model = PointCluster(3, recipe="published", profile=tiny, up="z").fit(facing_alike)
    model.save(tmp_path)
    found = PointCluster.load(tmp_path).assign(facing_alike)
    assert model.headings_ == found.prepared.headings == "stored"
    assert np.array_equal(found.labels, model.labels_)
