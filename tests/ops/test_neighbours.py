import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from pcl_kit.ops import knn


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    n=st.sampled_from([1, 2, 7, 31, 32, 33, 100, 257, 1100]),
    k=st.integers(1, 70),
    width=st.sampled_from([1, 3, 16]),
    ties=st.booleans(),
    dtype=st.sampled_from([torch.float32, torch.float64]),
)
def test_knn_finds_the_smallest_distances(n, k, width, ties, dtype):
    x = torch.randn(2, n, width, generator=torch.Generator().manual_seed(n + k), dtype=dtype)
    x = x.round() if ties else x
    nearest = knn(x + 100, k).long()
    distances = torch.cdist(x.double(), x.double()).square()
    expected = distances.sort().values[..., :k]
    assert torch.allclose(distances.gather(2, nearest).sort().values, expected, atol=1e-3)
    assert (nearest.sort().values.diff() > 0).all()


def test_nan_gives_valid_indices():
    x = torch.randn(1, 50, 3)
    x[0, 3] = torch.nan
    nearest = knn(x, 5)
    assert nearest.min() >= 0 and nearest.max() < 50
