"""Where networks run."""

import torch
from accelerate import PartialState
from accelerate.utils import parse_flag_from_env


def device() -> torch.device:
    return PartialState(cpu=parse_flag_from_env("ACCELERATE_USE_CPU")).device


def half_precision(device: torch.device) -> torch.autocast:
    """Matrix products in bfloat16, where the hardware has instructions for it."""
    native = torch.cpu._is_avx512_bf16_supported() if device.type == "cpu" else False
    native |= device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast(device.type, torch.bfloat16, enabled=native)
