"""A per-channel scale and shift followed by LeakyReLU, in one pass."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pcl_kit.ops.cpu.launch import use_kernels
from pcl_kit.ops.cpu.leaky_relu import AffineLeakyReLU


def affine_leaky_relu(x: Tensor, scale: Tensor, shift: Tensor, slope: float) -> Tensor:
    """leaky_relu(x * scale + shift) for x (B, N, C), scale and shift (C,), and a slope below 1."""
    if use_kernels(x, x.shape[2]):
        return AffineLeakyReLU.apply(x, scale, shift, slope)
    return F.leaky_relu_(torch.addcmul(shift, x, scale), slope)
