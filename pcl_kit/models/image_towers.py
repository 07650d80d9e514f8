"""Networks that see rendered images."""

from collections.abc import Sequence

from torch import Tensor, nn


class ResNet(nn.Module):
    """CrossPoint's image model, randomly initialised: (B, 3, S, S) in [0, 1] -> (B, widths[-1])."""

    def __init__(self, widths: Sequence[int], depths: Sequence[int], block: str) -> None:
        from transformers import ResNetConfig, ResNetModel

        super().__init__()
        config = ResNetConfig(
            embedding_size=min(64, widths[0]),
            hidden_sizes=list(widths),
            depths=list(depths),
            layer_type=block,
        )
        self.network = ResNetModel(config)
        self.width = widths[-1]

    def forward(self, images: Tensor) -> Tensor:
        return self.network(images * 2 - 1).pooler_output.flatten(1)
