"""A frozen feature model's view of a collection, computed once."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pcl_kit.cache import fingerprint
from pcl_kit.data.augment import Augmentation, unaugmented
from pcl_kit.training.checkpoints import cached, weights_of
from pcl_kit.training.loop import in_batches, seeded_generator
from pcl_kit.training.profiles import Encoder


@dataclass(frozen=True)
class FeatureBank:
    """The three branches of PointCluster's Fig. 2(b)."""

    plain: Tensor  # (N, D)
    weak: Tensor  # (copies, N, D)
    strong: Tensor  # (copies, N, D)
    seconds: float = 0.0


def encode(network: nn.Module, clouds: Tensor, n_points: int) -> Tensor:
    """The network's output for unaugmented clouds: (N, n, 3) -> (N, D)."""
    network.eval()
    return in_batches(lambda batch: network(unaugmented(batch, n_points)), clouds)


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

    bank = cached("features", fingerprint(weights_of(encoder), clouds, sizes, copies, seed), compute)
    return FeatureBank(bank["plain"], bank["weak"], bank["strong"], float(bank["seconds"]))
