import copy

import numpy as np
import pytest

from pcl_kit import PointCluster
from pcl_kit.errors import InputError


@pytest.fixture(scope="module")
def shapes(collection):
    return collection.sample(dict.fromkeys(["chair", "table", "aeroplane", "vase", "bottle"], 22))


@pytest.fixture(scope="module")
def fitted(shapes):
    return PointCluster(4, profile="quick").fit(shapes.clouds[:95])


@pytest.fixture
def model(fitted):
    return copy.deepcopy(fitted)


def named(model, labels=None):
    return np.array(model.names_)[model.labels_ if labels is None else labels]


def test_naming_changes_no_cluster_and_one_name_merges(model):
    before = model.labels_.copy()
    first = [int(np.argmax(before == k)) for k in range(4)]
    assert model.refine({first[2]: "b", first[0]: "a"}) is model
    assert np.array_equal(model.labels_, before)
    assert model.names_ == ["a", "cluster 1", "b", "cluster 3"]
    model.refine({first[3]: "a", first[2]: "c"})
    assert np.array_equal(named(model), np.array(["a", "cluster 1", "c", "a"])[before])
    assert model.n_clusters_ == 3 == len(set(zip(model.tree_.cut(3), model.labels_, strict=True)))


def test_answers_split_a_cluster_and_are_saved_for_new_shapes(model, shapes, tmp_path):
    truth, asked = np.array(shapes.classes)[shapes.labels], model.questions(15)
    assert len(set(asked)) == 15 and set(truth[asked]) == set(shapes.classes)
    model.refine({row: truth[row] for row in asked}).save(tmp_path)
    loaded = PointCluster.load(tmp_path)
    assert (named(loaded) == truth[:95]).mean() > 0.95 and loaded.answers_ == model.answers_
    assert (named(loaded, loaded.predict(shapes.clouds[95:])) == truth[95:]).mean() > 0.85
    assert not set(loaded.questions(10)) & set(asked) and len(loaded.questions(500)) <= 80
    for each in (model, loaded):
        each.refine({0: "other"})
    assert np.array_equal(named(loaded), named(model)) and named(model)[0] == "other"


def test_a_moved_shape_takes_few_with_it(model):
    before, rows = model.labels_.copy(), np.flatnonzero(model.labels_ == 1)
    typical = rows[np.argsort(model.features_[rows] @ model.features_[rows].sum(0))]
    model.refine({typical[-1]: "stay", typical[0]: "cluster 2"})
    assert model.labels_[typical[0]] == 2 and 1 <= (model.labels_ != before).sum() <= 3


@pytest.mark.parametrize("answers", [{95: "a"}, {-1: "a"}, {"0": "a"}, {0: " "}, {1: "a", 0: 3}])
def test_bad_answers_change_nothing(answers, model):
    with pytest.raises(InputError):
        model.refine(answers)
    assert not model.answers_
