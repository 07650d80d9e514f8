"""A feature model's view of a collection: computed once if it is frozen."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Generator, Tensor, nn

from pcl_kit.cache import fingerprint
from pcl_kit.data.augment import Augmentation
from pcl_kit.device import device
from pcl_kit.models import Backbone
from pcl_kit.training.checkpoints import cached, weights_of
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

    def through(self, function: Callable[[Tensor], Tensor]) -> "FeatureBank":
        plain, weak, strong = map(function, (self.plain, self.weak, self.strong))
        return FeatureBank(plain, weak, strong, self.seconds)


class StoredBranches(nn.Module):
    """A frozen feature model: any branch of any shape is looked up."""

    def __init__(self, bank: FeatureBank) -> None:
        super().__init__()
        self.identity, self.size, self.width = replace(bank, seconds=0), *bank.plain.shape
        self.bank = bank.through(lambda features: features.to(device()))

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
        self.identity, self.size, self.width = (clouds, sizes), len(clouds), width
        self.encoder, self.clouds, self.sizes = encoder, clouds.to(device()), sizes

    def forward(self, branch: str, rows: Tensor, generator: Generator) -> Tensor:
        augment = Augmentation() if branch == "plain" else getattr(self.sizes, branch)
        return shared(self.encoder, augment(self.clouds[rows], self.sizes.points, generator))

    def everything(self) -> Tensor:
        return encode(self.encoder, self.clouds, self.sizes.points).to(device())


def feature_bank(
    encoder: Backbone, clouds: Tensor, sizes: Encoder, copies: int, seed: int = 0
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
        "features",
        fingerprint(weights_of(encoder), encoder.sizes, clouds, sizes, copies, seed),
        compute,
    )
    return FeatureBank(bank["plain"], bank["weak"], bank["strong"], float(bank["seconds"]))
