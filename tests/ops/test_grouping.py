import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import usual
from pcl_kit import ops
from pcl_kit.errors import InputError
from pcl_kit.ops import sparse

quick = settings(max_examples=25, deadline=None, derandomize=True, database=None)


def lattice(n, seed, side=6):
    return torch.randint(side, (2, n, 3), generator=torch.Generator().manual_seed(seed)) - 3.0


@quick
@given(st.integers(1, 90), st.integers(1, 40), st.integers(0, 99), st.booleans())
def test_ball_query_takes_the_first_points_inside(n, k, seed, double):
    points = lattice(n, seed).double() if double else lattice(n, seed)
    found = ops.ball_query(points, points[:, ::3], 2.1, k)
    assert torch.equal(found, usual.ball_query(points, points[:, ::3], 2.1, k))


@quick
@given(st.integers(1, 90), st.integers(1, 50), st.integers(1, 9), st.integers(0, 99))
def test_nearest_points_of_other_queries(n, q, k, seed):
    points, queries = lattice(n, seed), lattice(q, seed + 1) + 0.25
    distances = torch.cdist(queries, points)
    found = distances.gather(2, ops.knn(points, k, queries).long()).sort().values
    assert torch.allclose(found, distances.sort().values[..., :k], atol=1e-4)


@quick
@given(st.integers(1, 120), st.integers(0, 99))
def test_neighbour_map_equals_a_hash_table(n, seed):
    keys, voxel_of = sparse.voxelise(lattice(n, seed)[:1], 1.0)
    cells = sparse.unpack(keys)[1]
    assert (cells[voxel_of[0]] - lattice(n, seed)[0]).unique().numel() == 1
    assert sparse.neighbour_map(keys).table.tolist() == usual.neighbour_table(cells)


def test_sparse_convolution_has_the_right_gradient():
    keys, _ = sparse.voxelise(lattice(12, 0, side=3), 1.0)
    across = sparse.coarsen(keys)[1]
    for routes in (sparse.neighbour_map(keys), across, across.reverse):
        shapes = (routes.n_inputs, 2), (len(routes.table), 2, 3)
        x, weight = (torch.randn(s, dtype=torch.float64, requires_grad=True) for s in shapes)
        assert torch.autograd.gradcheck(sparse.sparse_conv, (x, weight, routes))


@pytest.mark.parametrize("far", [1e6, torch.nan])
def test_points_beyond_the_grid_are_refused(far):
    with pytest.raises(InputError, match="voxels of the origin"):
        sparse.voxelise(torch.tensor([[[0, 0, far]]]), 0.05)
