"""Stage 1: CrossPoint's intra-modal and cross-modal contrast (PointCluster, Eq. 1-4)."""

from collections.abc import Sequence
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Generator, Tensor, nn

from pcl_kit.data.images import ImageFiles, RenderedImages, jitter_images
from pcl_kit.device import device, full_precision
from pcl_kit.errors import InputError
from pcl_kit.models import DGCNN
from pcl_kit.models.heads import projection_head
from pcl_kit.models.image_towers import ResNet
from pcl_kit.training.loop import History, draw, on_host, seeded, train
from pcl_kit.training.processes import shared
from pcl_kit.training.settings import Encoder, Pretraining


@full_precision
def nt_xent(first: Tensor, second: Tensor, temperature: float) -> Tensor:
    """Eq. 1-2, and Eq. 3-4 for points and images: row i of each (M, d) must pick out the other."""
    both = F.normalize(torch.cat([first, second]).float(), dim=1)
    itself = torch.eye(len(both), dtype=torch.bool, device=both.device)
    logits = (both @ both.T / temperature).masked_fill(itself, -torch.inf)
    return F.cross_entropy(logits, torch.arange(len(both), device=both.device).roll(len(first)))


class CrossPoint(nn.Module):
    """One training step gives (L_imid, L_cmid)."""

    def __init__(
        self,
        clouds: Tensor,
        images: RenderedImages | ImageFiles,
        sizes: Encoder,
        settings: Pretraining,
    ) -> None:
        super().__init__()
        self.clouds, self.images = clouds.to(device()), images
        self.sizes, self.settings = sizes, settings
        self.encoder = sizes.build()
        self.tower = ResNet(settings.resnet_widths, settings.resnet_depths, settings.resnet_block)
        self.project_points = projection_head(self.encoder.width, *settings.projection)
        self.project_image = projection_head(self.tower.width, *settings.projection)

    def forward(self, step: int, generator: Generator) -> Tensor:
        host = on_host(generator)  # the images are too many for the device
        rows = draw(len(self.clouds), self.settings.schedule.batch, host)
        twice = self.clouds[rows.repeat(2).to(device(), non_blocking=True)]
        views = self.sizes.strong(twice, self.sizes.points, generator)
        z1, z2 = self.project_points(shared(self.encoder, views)).chunk(2)
        images = self.images.pick(rows, host).to(device(), non_blocking=True) / 255
        h = self.project_image(shared(self.tower, jitter_images(images, generator)))
        temperature = self.settings.temperature
        return torch.stack([nt_xent(z1, z2, temperature), nt_xent((z1 + z2) / 2, h, temperature)])


def pretrain(
    clouds: Tensor,
    sizes: Encoder,
    settings: Pretraining,
    seed: int = 0,
    renderings: Sequence[Sequence[Path]] | None = None,
) -> tuple[DGCNN, History]:
    """Train a DGCNN on prepared clouds (N, n, 3), with their own image files if there are any."""
    if len(clouds) < 2:
        raise InputError("contrastive training needs at least two shapes")
    images: RenderedImages | ImageFiles
    if renderings is None:
        images = RenderedImages(clouds.to(device()), settings.image_size, settings.images_per_shape)
    elif len(renderings) == len(clouds):
        images = ImageFiles(renderings, settings.image_size)
    else:
        raise InputError(f"{len(clouds)} shapes came with {len(renderings)} lists of renderings")
    with seeded(seed):
        task = CrossPoint(clouds, images, sizes, settings)
    history = train(task, settings.schedule, len(clouds), name="crosspoint", seed=seed)
    return task.encoder, history
