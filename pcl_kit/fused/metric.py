"""A fixed metric for each description, learned from generated shapes alone.

Whitening a collection by its own spread makes a large class's sub-types as distinct as classes.
This metric does not depend on the collection. `python -m pcl_kit.fused.metric` learns it again.
"""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from pcl_kit.data.builtin import scan
from pcl_kit.data.families import FAMILIES
from pcl_kit.data.inventions import invent, member_of
from pcl_kit.data.prepare import prepare
from pcl_kit.fused.descriptors import NAMES, descriptions
from pcl_kit.fused.views import view_features
from pcl_kit.models.whitening import Whitening, discriminant, within_groups
from pcl_kit.training.profiles import LAPTOP

FILE = Path(__file__).with_name("metric.safetensors")
DIRECTIONS = 128  # kept of each description
_KINDS, _MEMBERS, _BUILT_IN = 700, 5, 40


def fixed_metric(name: str) -> Whitening:
    """The stored map for one of the descriptions, or for "views"."""
    stored = load_file(FILE)
    metric = Whitening(*stored[f"{name}.projection"].shape)
    metric.load_state_dict({part: stored[f"{name}.{part}"] for part in ("mean", "projection")})
    return metric


def learn_metric(described: Tensor, kinds: Tensor) -> Whitening:
    """Scale down the ways in which the members of a kind differ: (N, D) and (N,) -> a map."""
    main = Whitening.fit(described, 400, strength=0)
    x = ((described - main.mean) @ main.projection).double()
    axes = discriminant(x, within_groups(x, kinds), ridge=0.15)[1][:, -DIRECTIONS:]
    metric = Whitening(described.shape[1], axes.shape[1])
    metric.mean, metric.projection = main.mean, main.projection @ (axes / axes.abs().max()).float()
    return metric


def main() -> None:
    rng = np.random.default_rng(1)
    invented = [invent(rng) for _ in range(_KINDS)]
    groups = [[member_of(kind, rng) for _ in range(_MEMBERS)] for kind in invented]
    groups += [[family(rng) for _ in range(_BUILT_IN)] for family in FAMILIES]
    kinds = torch.tensor([kind for kind, group in enumerate(groups) for _ in group])
    clouds = [scan(parts, LAPTOP.cloud_points, rng)[0] for group in groups for parts in group]
    points = prepare(clouds, LAPTOP.cloud_points, "z").points
    batches = [descriptions(batch) for batch in points.split(16)]
    described = {name: torch.cat([batch[name] for batch in batches]) for name in NAMES}
    described["views"] = view_features(points, LAPTOP.view_size)
    metrics = torch.nn.ModuleDict({name: learn_metric(d, kinds) for name, d in described.items()})
    save_file({name: x.half().contiguous() for name, x in metrics.state_dict().items()}, FILE)


if __name__ == "__main__":
    main()
