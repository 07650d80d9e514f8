"""An image of each shape for CrossPoint: rendered from its points, or one of the user's files."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from torch import Generator, Tensor

from pcl_kit.errors import InputError
from pcl_kit.geometry.render import render


class RenderedImages:
    """`count` depth images per shape from random viewpoints, rendered when first needed."""

    def __init__(self, clouds: Tensor, size: int, count: int) -> None:
        self.clouds, self.size, self.count = clouds, size, count

    @cached_property
    def bank(self) -> Tensor:
        """(N, count, size, size) uint8."""
        generator = torch.Generator().manual_seed(0)
        bank = torch.empty(len(self.clouds), self.count, self.size, self.size, dtype=torch.uint8)
        for clouds, images in zip(self.clouds.split(32), bank.split(32), strict=True):
            for view in range(self.count):
                around, above = torch.rand(2, len(clouds), generator=generator).to(clouds.device)
                images[:, view] = 255 * render(clouds, 360 * around, 10 + 30 * above, self.size)
        return bank

    def pick(self, rows: Tensor, generator: Generator) -> Tensor:
        """One random image of each shape in `rows`: (B, 3, size, size) uint8, all on the CPU."""
        views = torch.randint(self.count, rows.shape, generator=generator)
        return self.bank[rows, views][:, None].expand(-1, 3, -1, -1)


class ImageFiles:
    """A list of image files per shape, read when picked."""

    def __init__(self, files: Sequence[Sequence[Path]], size: int) -> None:
        self.files, self.size = [[Path(file) for file in own] for own in files], size
        for position, own in enumerate(self.files):
            if not own:
                raise InputError(f"shape {position} has no rendering")
            if missing := [file for file in own if not file.is_file()]:
                raise InputError(f"{missing[0]}: no such image file")
        # A checkpoint's name covers this, so changed images start a new run.
        self.stamps = [
            (f.resolve(), f.stat().st_ctime_ns, f.stat().st_mtime_ns) for f in chain(*self.files)
        ]

    def pick(self, rows: Tensor, generator: Generator) -> Tensor:
        """One random image of each shape in `rows`: (B, 3, size, size) uint8, all on the CPU."""
        draws = torch.randint(2**30, rows.shape, generator=generator).tolist()
        owned = (self.files[row] for row in rows.tolist())
        pixels = [self._read(own[draw % len(own)]) for own, draw in zip(owned, draws, strict=True)]
        return torch.from_numpy(np.stack(pixels)).permute(0, 3, 1, 2)

    def _read(self, file: Path) -> np.ndarray:
        from PIL import Image

        try:
            with Image.open(file) as opened:
                image = opened.convert("RGBA").resize((self.size, self.size))
        except OSError as error:
            raise InputError(f"{file}: not a readable image ({error})") from error
        on_white = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
        return np.asarray(on_white.convert("RGB"))


def jitter_images(images: Tensor, generator: Generator) -> Tensor:
    """Random brightness, contrast and saturation within 40%, and a random flip: (B, 3, S, S)."""
    draws = torch.rand(4, len(images), 1, 1, 1, generator=generator, device=images.device)
    brightness, contrast, saturation = 0.6 + 0.8 * draws[:3]
    images = images * brightness
    images = images.mean((1, 2, 3), keepdim=True).lerp(images, contrast)
    images = images.mean(1, keepdim=True).lerp(images, saturation).clamp(0, 1)
    return torch.where(draws[3] < 0.5, images.flip(3), images)
