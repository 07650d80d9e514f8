"""A feature model's view of a collection: computed once if it is frozen."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Generator, Tensor, nn

from pcl_kit.data.augment import Augmentation
from pcl_kit.device import device
from pcl_kit.models import Backbone
from pcl_kit.training.checkpoints import cached
from pcl_kit.training.inference import encode, in_batches
from pcl_kit.training.loop import seeded_generator
from pcl_kit.training.processes import shared
from pcl_kit.training.settings import Encoder


@dataclass(frozen=True)
class FeatureBank:
    """The three branches of PointCluster's Fig. 2(b)."""

    plain: Tensor  # (N, D)
    weak: Tensor  # (copies, N, D)
    strong: Tensor  # (copies, N, D)
    seconds: float = 0.0

    def through(self, function: Callable[[Tensor], Tensor]) -> FeatureBank:
        plain, weak, strong = map(function, (self.plain, self.weak, self.strong))
        return FeatureBank(plain, weak, strong, self.seconds)


class StoredBranches(nn.Module):
    """A frozen feature model: any branch of any shape is looked up."""

    def __init__(self, bank: FeatureBank) -> None:
        super().__init__()
        self.size, self.width = bank.plain.shape
        self.bank = replace(bank, seconds=0).through(lambda features: features.to(device()))

    def forward(self, branch: str, rows: Tensor, generator: Generator) -> Tensor:
        """(B, D) from the "plain", "weak" or "strong" branch."""
        if branch == "plain":
            return self.bank.plain[rows]
        copies = getattr(self.bank, branch)
        return copies[torch.randint_like(rows, len(copies), generator=generator), rows]

    def everything(self) -> Tensor:
        return self.bank.plain


class LiveBranches(nn.Module):
    """The same from a feature model that is still training."""

    def __init__(self, encoder: nn.Module, width: int, clouds: Tensor, sizes: Encoder) -> None:
        super().__init__()
        self.size, self.width = len(clouds), width
        self.encoder, self.clouds, self.sizes = encoder, clouds.to(device()), sizes

    def forward(self, branch: str, rows: Tensor, generator: Generator) -> Tensor:
        augment = Augmentation() if branch == "plain" else getattr(self.sizes, branch)
        return shared(self.encoder, augment(self.clouds[rows], self.sizes.points, generator))

    def everything(self) -> Tensor:
        return encode(self.encoder, self.clouds, self.sizes.points).to(device())


def feature_bank(
    encoder: Backbone, clouds: Tensor, sizes: Encoder, copies: int, seed: int = 0
) -> FeatureBank:
    bank = cached("features", _encode_branches, encoder.eval(), clouds, sizes, copies, seed)
    return FeatureBank(bank["plain"], bank["weak"], bank["strong"], float(bank["seconds"]))


def _encode_branches(
    encoder: Backbone, clouds: Tensor, sizes: Encoder, copies: int, seed: int
) -> dict[str, Tensor]:
    generator = seeded_generator(seed)

    def encode_copies(augment: Augmentation) -> Tensor:
        def once(batch: Tensor) -> Tensor:
            return encoder(augment(batch, sizes.points, generator))

        return torch.stack([in_batches(once, clouds) for _ in range(copies)])

    return {
        "plain": encode(encoder, clouds, sizes.points),
        "weak": encode_copies(sizes.weak),
        "strong": encode_copies(sizes.strong),
    }
