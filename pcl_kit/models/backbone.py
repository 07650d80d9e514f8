"""What every point-cloud network offers."""

from typing import Any, ClassVar

from torch import Tensor, nn

from pcl_kit.errors import InputError


class Backbone(nn.Module):
    """Clouds (B, N, 3) of radius about 1 -> (B, width), or by `per_point` (B, N, point_width).

    `sizes` are the constructor's arguments, whose defaults are the published network.
    """

    name: ClassVar[str]
    width: int
    point_width: int

    def __init__(self, **sizes: Any) -> None:
        super().__init__()
        self.sizes = sizes

    def forward(self, clouds: Tensor) -> Tensor:
        return self.whole(self._checked(clouds))

    def per_point(self, clouds: Tensor) -> Tensor:
        return self.pointwise(self._checked(clouds))

    def whole(self, clouds: Tensor) -> Tensor:
        raise NotImplementedError

    def pointwise(self, clouds: Tensor) -> Tensor:
        raise NotImplementedError

    def _checked(self, clouds: Tensor) -> Tensor:
        if clouds.ndim != 3 or clouds.shape[2] != 3 or not clouds.numel():
            kind = type(self).__name__
            raise InputError(f"{kind} takes clouds of shape (B, N, 3), not {tuple(clouds.shape)}")
        return clouds
