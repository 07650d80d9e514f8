"""Losses that several stages share."""

import torch.nn.functional as F
from torch import Tensor


def labelled_cross_entropy(logits: Tensor, labels: Tensor, weights: Tensor | float = 1.0) -> Tensor:
    """The weighted mean over labels (...) that are not -1, from logits (..., K); 0 if all are."""
    each = F.cross_entropy(
        logits.flatten(0, -2), labels.flatten(), ignore_index=-1, reduction="none"
    )
    weights = ((labels >= 0) * weights).flatten()
    return (each * weights).sum() / weights.sum().clamp_min(1e-6)
