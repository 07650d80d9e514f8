import numpy as np
import pytest
import torch

from pcl_kit.ops import farthest_points


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_each_point_is_the_farthest_from_those_before(dtype):
    clouds = torch.randn(2, 77, 3, generator=torch.Generator().manual_seed(0), dtype=dtype)
    for cloud, chosen in zip(clouds.numpy(), farthest_points(clouds, 20).tolist(), strict=True):
        distances, expected = np.linalg.norm(cloud[:, None] - cloud, axis=2), [0]
        while len(expected) < 20:
            expected.append(distances[expected].min(0).argmax())
        assert chosen == expected
