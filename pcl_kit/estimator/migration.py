"""Models of formats 1 and 2, in today's terms. They place shapes exactly as they did."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcl_kit.data.prepare import Prepared
from pcl_kit.fused.descriptors import descriptions
from pcl_kit.fused.partition import Partitions
from pcl_kit.models.whitening import Whitening
from pcl_kit.training.checkpoints import Tensors
from pcl_kit.training.inference import in_batches


def migrate(tensors: Tensors, notes: dict[str, Any]) -> None:
    """Add what format 3 has, in place."""
    if notes["format_version"] == 1:
        notes |= {"headings": "aligned", "by_vote": notes["recipe"] == "fused"}
    notes |= {"answers": {}, "given_names": None}
    features, learned = tensors["features"], notes["estimator"].pop("learned")
    tree = Partitions(features, features).tree(tensors["labels"].numpy())
    tensors |= {f"tree.{name}": torch.from_numpy(array) for name, array in asdict(tree).items()}
    notes["posing"] = {"cloud_points": learned["cloud_points"], "axis": learned["up"]}
    notes["posing"] |= {"headings": notes["headings"], "clean": False, "freedom": "upright"}
    scores = {int(k): score for k, score in notes["evidence"].items()} or {notes["n_clusters"]: 1}
    best = max(scores.values())
    close = [k for k, score in scores.items() if score >= best - 0.1 * abs(best)]
    notes["estimator"]["params"]["clean"] = False
    notes["estimator"] |= {"outside": learned["outside"], "range": [min(close), max(close)]}


class WhitenedModel(nn.Module):
    """Their fused recipe: two descriptions whitened by the collection, and sizes in its unit."""

    typical_size: Tensor
    size_weight: Tensor
    mean: Tensor
    mapping: Tensor

    def __init__(self, widths: Mapping[str, int]) -> None:
        super().__init__()
        self.whitenings = nn.ModuleDict({n: Whitening(w, 96) for n, w in widths.items()})
        shapes = {"typical_size": (4,), "size_weight": (), "mean": (231,), "mapping": (231, 64)}
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape))

    def forward(self, shapes: Prepared) -> Tensor:
        def form(batch: Tensor) -> Tensor:
            found = {
                n: self.whitenings[n](d.cpu())
                for n, d in descriptions(batch, self.whitenings).items()
            }
            return torch.cat([found["surfaces"], 0.7 * found["outlines"]], dim=1)

        parts = [in_batches(form, shapes.points.float(), 16)]
        sizes = shapes.sizes.maximum(0.05 * shapes.sizes[:, :1]).log() - self.typical_size
        closeness = (sizes[:, 1:, None].clamp(-3, 3) - torch.linspace(-3, 3, 13)).square() / -0.5
        parts.append(self.size_weight * F.normalize(closeness.clamp_min(-20).exp().flatten(1)))
        return F.normalize((torch.cat(parts, dim=1) - self.mean) @ self.mapping)
