import pytest
import torch

from benchmarks.textbook import TextbookDGCNN
from pcl_kit.errors import InputError
from pcl_kit.models import DGCNN

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
PATHS = [
    pytest.param("cpu", torch.float32, 1e-4, id="kernels"),
    pytest.param("cpu", torch.float64, 1e-8, id="plain"),
    pytest.param("cuda", torch.float64, 1e-8, id="cuda", marks=needs_cuda),
]


def make_clouds(kind):
    clouds = torch.randn(3, 4 if kind == "fewer than k" else 70, 3)
    if kind == "duplicates":
        clouds[:, 20:] = clouds[:, :1]
    return clouds


def assert_close(ours, reference, tolerance):
    assert (ours - reference).abs().max() <= tolerance * (reference.abs().max() + 1e-3)


@pytest.mark.parametrize(("device", "dtype", "tolerance"), PATHS)
@pytest.mark.parametrize("kind", ["random", "duplicates", "fewer than k"])
def test_same_function_as_the_textbook_form(device, dtype, tolerance, kind):
    torch.manual_seed(1)  # no activation within float32 rounding of the kink at zero
    model = DGCNN(k=6, widths=(32, 64, 13, 32), lift=64)
    for norm in [model.norm, *(layer.norm for layer in model.layers)]:
        norm.weight.data.normal_()  # half of the scales are negative
        norm.bias.data.normal_()
    model.to(device, dtype)
    textbook = TextbookDGCNN(model).double()
    for training in (True, True, False):
        clouds, weights = make_clouds(kind).to(device), torch.randn(3, 128).to(device)
        results = []
        for network, points in ((model, clouds.to(dtype)), (textbook, clouds.double())):
            network.train(training).zero_grad()
            output = network(points.requires_grad_())
            (output * weights).sum().backward()
            # Duplicates may share their gradient in any way, so only its sum is defined.
            d_points = points.grad[:, 1:20] if kind == "duplicates" else points.grad
            statistics = [b for b in network.buffers() if b.is_floating_point()]
            results.append([output, d_points, *(p.grad for p in network.parameters()), *statistics])
            points.requires_grad_(False)
        for ours, reference in zip(*results, strict=True):
            assert_close(ours, reference, tolerance)
    with torch.no_grad():
        assert_close(model(clouds.to(dtype)), textbook(clouds.double()), tolerance)


def test_the_papers_size_ignores_point_order_and_batch_neighbours():
    torch.manual_seed(0)
    model, clouds = DGCNN(k=20).eval(), torch.randn(3, 64, 3)
    with torch.no_grad():
        features = model(clouds)
        assert features.shape == (3, 2048)
        assert_close(model(clouds[:1, torch.randperm(64)]), features[:1], 1e-4)


def test_mixed_precision_keeps_statistics_in_float32():
    model = DGCNN(k=4, widths=(8, 8), lift=16)
    with torch.autocast("cpu", torch.bfloat16):
        features = model(torch.randn(2, 32, 3))
    features.sum().backward()
    assert features.dtype == model.norm.running_var.dtype == torch.float32
    assert all(p.grad.isfinite().all() for p in model.parameters())


def test_channels_first_is_refused():
    with pytest.raises(InputError, match=r"\(B, N, 3\)"):
        DGCNN()(torch.zeros(2, 3, 50))
