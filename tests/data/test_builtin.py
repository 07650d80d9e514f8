import numpy as np

from pcl_kit.data.builtin import builtin_shapes


def test_ten_unequal_families_with_parts(collection):
    assert list(collection.class_sizes().values()) == [40, 38, 36, 33, 31, 29, 27, 24, 22, 20]
    assert np.mean([len(np.unique(parts)) >= 2 for parts in collection.parts]) > 0.95  # holes
    chair = collection.sample({"chair": 1})
    heights = [chair.clouds[0][chair.parts[0] == part, 2].mean() for part in range(3)]
    assert heights[2] < heights[0] < heights[1]  # legs, seat, back


def test_the_seed_decides_the_shapes():
    a, b, c = (builtin_shapes(1, 32, seed).clouds for seed in (0, 0, 1))
    assert np.array_equal(a, b) and not np.array_equal(a, c)


def test_balancing_keeps_the_largest_classes_and_shuffles(collection):
    balanced = collection.balanced(3)
    assert balanced.class_sizes() == {"chair": 36, "table": 36, "sofa": 36}
    assert (np.diff(balanced.labels) != 0).mean() > 0.4
    original = dict(zip(collection.ids, collection.labels, strict=True))
    assert [original[name] for name in balanced.ids] == balanced.labels.tolist()
