"""One feature space from several descriptions of the same shapes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcl_kit.data.prepare import Prepared
from pcl_kit.device import batch_size, device
from pcl_kit.fused.descriptors import NAMES, descriptions
from pcl_kit.fused.metric import DIRECTIONS, fixed_metric
from pcl_kit.fused.sharpening import WIDTH, sharpen
from pcl_kit.fused.size import believable, size_code, size_evidence
from pcl_kit.models.whitening import Whitening
from pcl_kit.ops.similarity import NEIGHBOURS, most_similar
from pcl_kit.progress import progress
from pcl_kit.training.checkpoints import cached
from pcl_kit.training.processes import process_count, shared

WEIGHTS = {"surfaces": 0.8, "outlines": 1.0, "pairs": 0.5, "ways": 1.5, "views": 1.0, "size": 0.6}
VIEWED = 700  # shapes that the image model sees
_SAMPLE = 10_000  # shapes that sharpening, size and the stand-in map are learned from
_RIDGE = 1.0


class FusedModel(nn.Module):
    """Places shapes among a fitted collection, without the image model.

    A linear map from the other descriptions to the fused features stands in for it.
    """

    size_weight: Tensor
    forms: Tensor
    codes: Tensor
    mean: Tensor
    mapping: Tensor

    def __init__(self, widths: Mapping[str, int], sized: int = 0) -> None:
        """`sized` shapes are kept with their sizes, if size is used."""
        super().__init__()
        self.metrics = nn.ModuleDict({n: Whitening(w, DIRECTIONS) for n, w in widths.items()})
        width = len(widths) * DIRECTIONS
        self.register_buffer("size_weight", torch.zeros(()))
        self.register_buffer("forms", torch.zeros(sized, width))
        self.register_buffer("codes", torch.zeros(sized, 4, 2))
        self.register_buffer("mean", torch.zeros(width + 6))
        self.register_buffer("mapping", torch.zeros(width + 6, WIDTH))

    def sizes(self) -> dict[str, Any]:
        """The arguments that build a model like this one."""
        widths = {name: len(metric.get_buffer("mean")) for name, metric in self.metrics.items()}
        return {"widths": widths, "sized": len(self.forms)}

    def forward(self, shapes: Prepared) -> Tensor:
        """(N, WIDTH) features of length 1."""
        return self.embed(describe(shapes.points, self.metrics)["forms"], shapes.sizes)

    def embed(self, forms: Tensor, sizes: Tensor) -> Tensor:
        return F.normalize((self.with_size(forms, sizes) - self.mean) @ self.mapping, dim=1)

    def with_size(self, forms: Tensor, sizes: Tensor) -> Tensor:
        codes = size_code(sizes)
        if len(self.forms):
            codes = believable(codes, self.codes[most_similar(forms, self.forms, NEIGHBOURS)[1]])
        return torch.cat([forms, self.size_weight * codes[:, 1:].flatten(1)], dim=1)


@torch.no_grad()
def describe(clouds: Tensor, metrics: nn.ModuleDict) -> dict[str, Tensor]:
    """Prepared clouds (N, n, 3) -> "forms" (N, D): each description in its metric, side by side."""

    def form(batch: Tensor) -> Tensor:
        parts = descriptions(batch, metrics).items()
        return torch.cat([WEIGHTS[name] * metrics[name](part) for name, part in parts], dim=1)

    metrics.to(device())
    size = batch_size(16, 256) * process_count()
    forms = torch.empty(len(clouds), len(metrics) * DIRECTIONS)
    for start in progress(range(0, len(clouds), size), "descriptors"):
        batch = clouds[start : start + size].to(device()).float()
        forms[start : start + size] = shared(form, batch).cpu()
    return {"forms": forms}


def fixed_metrics(up: str) -> nn.ModuleDict:
    """Shapes with no shared up axis get one more description, in case they were stood wrongly."""
    names = (name for name in NAMES if name != "ways" or up == "any")
    return nn.ModuleDict({name: fixed_metric(name) for name in names})


def forms_of(shapes: Prepared) -> Tensor:
    """`describe` in the fixed metrics, through the run cache."""
    return cached("forms", describe, shapes.points, fixed_metrics(shapes.up))["forms"]


def views_of_all(forms: Tensor, views: Tensor) -> Tensor:
    """Image features (M, D) of the first M shapes -> (N, DIRECTIONS) for all, in the fixed metric.

    The image model is slow, so the others' are predicted from their forms (N, D) by kernel ridge
    regression.
    """
    metric = fixed_metric("views")
    if len(metric.mean) != views.shape[1]:  # a DINOv2 of another size
        metric = Whitening.fit(views, DIRECTIONS)
    if len(seen := metric(views)) == len(forms):
        return seen
    known = F.normalize(forms[: len(seen)], dim=1)

    def kernel(rows: Tensor) -> Tensor:
        return (2 * (F.normalize(rows, dim=1) @ known.T - 1)).exp()

    weights = torch.linalg.solve(kernel(known) + 0.1 * torch.eye(len(known)), seen)
    return F.normalize(torch.cat([kernel(rows) @ weights for rows in forms.split(4096)]), dim=1)


@dataclass(frozen=True)
class Fused:
    joined: Tensor  # (N, D) every description in its fixed metric, of length 1 together
    features: Tensor  # (N, WIDTH) those sharpened for this collection
    model: FusedModel


def fuse(shapes: Prepared, forms: Tensor, views: Tensor | None = None) -> Fused:
    """Combine forms (N, D), sizes and any image features. Shapes come in random order."""
    seen = forms[:, :0] if views is None else WEIGHTS["views"] * views_of_all(forms, views)
    few, codes = slice(_SAMPLE), size_code(shapes.sizes)
    evidence = size_evidence(torch.cat([forms[few], seen[few]], dim=1), codes[few])

    model = FusedModel({})
    model.metrics = fixed_metrics(shapes.up)
    model.size_weight.fill_(WEIGHTS["size"] * evidence)
    sized = slice(2000 if evidence else 0)
    model.forms, model.codes = forms[sized].clone(), codes[sized]

    joined = torch.cat([model.with_size(forms, shapes.sizes), seen], dim=1)
    quick = joined[few, : joined.shape[1] - seen.shape[1]].clone()
    F.normalize(joined, dim=1, out=joined)
    axes = sharpen(joined[few])
    features = F.normalize(joined @ axes - joined[few].mean(0) @ axes, dim=1)

    model.mean = quick.mean(0)
    x = quick - model.mean
    model.mapping = torch.linalg.solve(
        x.T @ x + _RIDGE * torch.eye(x.shape[1]), x.T @ features[few]
    )
    return Fused(joined, features, model)
