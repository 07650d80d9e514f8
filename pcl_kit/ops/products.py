"""Matrix products by the faster of the two libraries that torch has on x86 processors."""

import platform

import torch
import torch.nn.functional as F
from torch import Tensor

_X86 = platform.machine().lower() in ("x86_64", "amd64")
_GROUPS = 16  # with fewer, torch takes the convolution back to MKL
_LEAST_ROWS = 256


def linear(x: Tensor, weight: Tensor) -> Tensor:
    """`F.linear`: x (..., C_in), weight (C_out, C_in) -> (..., C_out).

    That goes to MKL, which runs at half speed on AMD's processors. The same product as a 1 x 1
    convolution goes to oneDNN, which does not.
    """
    rows = x[..., 0].numel()
    if not (_X86 and x.is_cpu and x.dtype == torch.float32) or rows % _GROUPS or rows < _LEAST_ROWS:
        return F.linear(x, weight)
    image = x.reshape(_GROUPS, -1, 1, x.shape[-1]).permute(0, 3, 1, 2)
    return F.conv2d(image, weight[..., None, None]).permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)
