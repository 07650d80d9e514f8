"""Losses that several stages share."""

import torch.nn.functional as F
from torch import Tensor


def labelled_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """The mean over labels (...) that are not -1, from logits (..., K). It is 0 if all are."""
    rows = logits.flatten(0, -2)
    total = F.cross_entropy(rows, labels.flatten(), ignore_index=-1, reduction="sum")
    return total / (labels >= 0).sum().clamp_min(1)
