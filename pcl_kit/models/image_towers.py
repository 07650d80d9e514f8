"""Networks that see rendered images."""

from collections.abc import Sequence
from pathlib import Path

from safetensors import SafetensorError
from torch import Tensor, nn

from pcl_kit.device import half_precision
from pcl_kit.errors import InputError

DINOV2_NAME = "facebook/dinov2-small"
DINOV2_REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"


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


class FrozenDinov2(nn.Module):
    """DINOv2's class token for grey images: (B, S, S) in [0, 1] -> (B, width).

    `folder` holds a model as `save_pretrained` writes it; without one it comes from the hub.
    """

    def __init__(self, folder: Path | None = None) -> None:
        from transformers import Dinov2Model
        from transformers.utils import logging

        super().__init__()
        logging.disable_progress_bar()
        source = folder or DINOV2_NAME
        try:
            self.network = Dinov2Model.from_pretrained(
                source,
                revision=DINOV2_REVISION,
                use_safetensors=True,
                local_files_only=bool(folder),
            )
        except (OSError, ValueError, SafetensorError) as error:
            raise InputError(
                f"DINOv2 could not be loaded from {source} ({str(error).splitlines()[0]}). Give a "
                "folder that holds it as pretrained=FOLDER (--weights), or do without outside "
                "weights with pretrained=False (--no-pretrained)"
            ) from error
        self.requires_grad_(False).eval()

    def forward(self, images: Tensor) -> Tensor:
        pixels = ((images - 0.45) / 0.225)[:, None].expand(-1, 3, -1, -1)
        with half_precision(images.device):
            return self.network(pixels).pooler_output.float()
