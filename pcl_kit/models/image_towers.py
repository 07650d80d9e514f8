"""Networks that see rendered images."""

from collections.abc import Sequence
from pathlib import Path

from safetensors import SafetensorError
from torch import Tensor, nn

from pcl_kit.device import half_precision
from pcl_kit.errors import InputError

DINOV2_NAME = "facebook/dinov2-small"
DINOV2_REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # the mean and spread in its config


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
    If not `trained`, it is a tiny one with random weights, and nothing is read.
    """

    def __init__(self, folder: Path | None = None, trained: bool = True) -> None:
        from transformers import Dinov2Config, Dinov2Model

        super().__init__()
        tiny = Dinov2Config(hidden_size=32, num_hidden_layers=1, num_attention_heads=2)
        self.network = _load_dinov2(folder) if trained else Dinov2Model(tiny)
        self.requires_grad_(False).eval()

    def forward(self, images: Tensor) -> Tensor:
        return self._tokens(images)[:, 0]

    def patches(self, images: Tensor) -> Tensor:
        """(B, cells, width): a feature for each square of 14 pixels, row by row."""
        return self._tokens(images)[:, 1:]

    def _tokens(self, images: Tensor) -> Tensor:
        mean, spread = images.new_tensor(_IMAGENET)[..., None, None]
        with half_precision(images.device):
            return self.network((images[:, None] - mean) / spread).last_hidden_state.float()


def _load_dinov2(folder: Path | None) -> nn.Module:
    from transformers import Dinov2Model
    from transformers.utils import logging

    logging.disable_progress_bar()
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    source = folder or DINOV2_NAME
    try:
        network, report = Dinov2Model.from_pretrained(
            source,
            revision=DINOV2_REVISION,
            use_safetensors=True,
            local_files_only=bool(folder),
            output_loading_info=True,
            ignore_mismatched_sizes=True,
        )
        # transformers would fill the gaps with random weights. The mask token is never used.
        gaps = set(report["missing_keys"]) - {"embeddings.mask_token"}
        registers = any("register" in key for key in report["unexpected_keys"])
        if gaps or registers or report["mismatched_keys"]:
            raise ValueError("the weights are those of another model")
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise InputError(
            f"DINOv2 could not be loaded from {source} ({str(error).splitlines()[0]}). Give a "
            "folder that holds it as pretrained=FOLDER (--weights), or do without outside "
            "weights with pretrained=False (--no-pretrained)"
        ) from error
    finally:
        logging.set_verbosity(verbosity)
    return network
