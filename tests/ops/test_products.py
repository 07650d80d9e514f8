import pytest
import torch

from pcl_kit import ops


@pytest.mark.parametrize("shape", [(4, 128, 3), (2, 16, 16, 1), (257, 5), (512, 40)])
def test_linear_is_the_matrix_product_with_its_gradients(shape):
    torch.manual_seed(0)
    x, weight = (
        torch.randn(shape, requires_grad=True),
        torch.randn(7, shape[-1], requires_grad=True),
    )
    pull = torch.randn(*shape[:-1], 7)
    results = [
        [y, *torch.autograd.grad(y, (x, weight), pull)]
        for y in (ops.linear(x, weight), torch.einsum("...i,oi->...o", x, weight))
    ]
    assert all(torch.allclose(a, b, atol=1e-4) for a, b in zip(*results, strict=True))
