"""A frozen feature model's view of a collection, computed once."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pcl_kit.cache import fingerprint
from pcl_kit.data.augment import Augmentation, unaugmented
from pcl_kit.training.checkpoints import cached, weights_of
from pcl_kit.training.loop import in_batches, seeded_generator
from pcl_kit.training.profiles import Encoder

_SUBSETS = 4


@dataclass(frozen=True)
class FeatureBank:
    """The three branches of PointCluster's Fig. 2(b)."""

    plain: Tensor  # (N, D)
    weak: Tensor  # (copies, N, D)
    strong: Tensor  # (copies, N, D)
    seconds: float = 0.0

    def through(self, function: Callable[[Tensor], Tensor]) -> "FeatureBank":
        return FeatureBank(
            *map(function, (self.plain, self.weak, self.strong)), seconds=self.seconds
        )


def encode(network: nn.Module, clouds: Tensor, n_points: int) -> Tensor:
    """The network's output for unaugmented clouds: (N, n, 3) -> (N, D).

    If it takes fewer points than a cloud has, its mean over a few disjoint subsets.
    """
    network.eval()
    subsets = clouds.split(n_points, dim=1)[: min(_SUBSETS, max(1, clouds.shape[1] // n_points))]
    outputs = [
        in_batches(lambda b: network(unaugmented(b, n_points)), subset) for subset in subsets
    ]
    return torch.stack(outputs).mean(0)


def feature_bank(
    encoder: nn.Module, clouds: Tensor, sizes: Encoder, copies: int, seed: int = 0
) -> FeatureBank:
    generator = seeded_generator(seed)
    encoder.eval()

    def encode_copies(augment: Augmentation) -> Tensor:
        def once(batch: Tensor) -> Tensor:
            return encoder(augment(batch, sizes.points, generator))

        return torch.stack([in_batches(once, clouds) for _ in range(copies)])

    def compute() -> dict[str, Tensor]:
        return {
            "plain": encode(encoder, clouds, sizes.points),
            "weak": encode_copies(sizes.weak),
            "strong": encode_copies(sizes.strong),
        }

    bank = cached(
        "features", fingerprint(weights_of(encoder), clouds, sizes, copies, seed), compute
    )
    return FeatureBank(bank["plain"], bank["weak"], bank["strong"], float(bank["seconds"]))
