"""Put every shape in a standard pose, so that clusters do not follow headings or units."""

import math

import torch
from torch import Tensor

_HEADINGS = 360  # angles tried around the full circle
_SECTORS = _HEADINGS // 2


def rotation_about(axis: int, angles: Tensor) -> Tensor:
    """Right-handed rotations about x, y or z (0, 1, 2) for column vectors: (B,) -> (B, 3, 3)."""
    i, j = (axis + 1) % 3, (axis + 2) % 3
    matrix = angles.new_zeros(len(angles), 3, 3)
    matrix[:, axis, axis] = 1
    matrix[:, i, i] = matrix[:, j, j] = angles.cos()
    matrix[:, j, i], matrix[:, i, j] = angles.sin(), -angles.sin()
    return matrix


def centre_box(clouds: Tensor) -> Tensor:
    axes = clouds.mT.contiguous()
    return clouds - (axes.amin(2) + axes.amax(2))[:, None] / 2


def align_heading(clouds: Tensor) -> Tensor:
    """Turn z-up clouds (B, N, 3) about z: sides along the axes, the tall end at the back (+y).

    The heading gives a small footprint rectangle and lines up with a mirror plane.
    """
    angles = torch.arange(_HEADINGS // 2) * (2 * math.pi / _HEADINGS)
    along = torch.stack([angles.cos(), angles.sin()], dim=1) @ clouds[..., :2].mT
    widths = (along.amax(2) - along.amin(2)).unflatten(1, (2, -1))
    perimeter = widths.sum(1) / widths.sum(1).amin(1, keepdim=True).clamp_min(1e-9)
    asymmetry = 1.01 - _mirror_symmetry(clouds).unflatten(1, (2, -1)).amax(1)
    heading = angles[(perimeter + 0.15 * asymmetry.log()).argmin(1)]
    clouds = centre_box(clouds @ rotation_about(2, heading))

    half = clouds.mT.contiguous().amax(2).clamp_min(1e-6)
    across, height = (clouds / half[:, None]).split([2, 1], dim=2)
    lean = (across * (height - height.mean(1, keepdim=True) + 0.3)).mean(1)
    breadth = 0.05 * (half[:, :2] / half[:, :2].amax(1, keepdim=True))  # decides if none leans
    backs = torch.stack([lean[:, 1], lean[:, 0], -lean[:, 1], -lean[:, 0]], dim=1)
    quarter_turns = (backs + breadth.repeat(1, 2)).argmax(1)
    return clouds @ rotation_about(2, quarter_turns * (math.pi / 2)).mT.round()


def heading_agreement(clouds: Tensor) -> float:
    """Whether similar z-up clouds (B, N, 3) face the same way: about 1 if so, 0 if at random.

    Each is paired with the cloud most like it at any heading. Their overlap as they stand is
    compared with the best overlap over all turns, both above the mean one.
    """
    waves = _polar_waves(clouds)
    waves = waves / waves.abs().square().sum((1, 2), keepdim=True).sqrt().clamp_min(1e-9)
    unturned = waves.abs().flatten(1)
    partner = (unturned @ unturned.T).fill_diagonal_(-1).argmax(1)
    overlap = torch.fft.irfft((waves * waves[partner].conj()).sum(1), _SECTORS)
    overlap -= overlap.mean(1, keepdim=True)
    return float(overlap[:, 0].sum() / overlap.amax(1).sum().clamp_min(1e-9))


def _mirror_symmetry(clouds: Tensor) -> Tensor:
    """How alike each cloud and its mirror image are, up to 1, for a vertical plane at each heading.

    Reflection in polar coordinates is a circular convolution, so one FFT tries every plane.
    """
    waves = _polar_waves(clouds)
    energy = torch.fft.irfft(waves.abs().square().sum(1), _SECTORS)[:, :1].clamp_min(1e-12)
    return torch.fft.irfft(waves.square().sum(1), _SECTORS) / energy


def _polar_waves(clouds: Tensor, rings: int = 6, levels: int = 4) -> Tensor:
    """(B, rings * levels, 13): the lowest frequencies of the density around each ring."""
    x, y, z = (clouds - clouds.mean(1, keepdim=True)).unbind(2)
    radius, z = torch.hypot(x, y), z - z.amin(1, keepdim=True)
    ring, level = (
        (v / v.amax(1, keepdim=True).clamp_min(1e-9) * count).long().clamp(max=count - 1)
        for v, count in ((radius, rings), (z, levels))
    )
    sector = (torch.atan2(y, x) * (_SECTORS / (2 * math.pi))).round().long() % _SECTORS
    counts = x.new_zeros(len(x), rings * levels * _SECTORS)
    counts.scatter_add_(1, (ring * levels + level) * _SECTORS + sector, radius)
    return torch.fft.rfft(counts.view(len(x), -1, _SECTORS))[..., :13]


def soft_grid(clouds: Tensor, cells: int, values: Tensor | None = None) -> Tensor:
    """Share the points, or their `values` (B, N, C), among a grid over each cloud's own box.

    (B, N, 3) -> (B, C, cells, cells, cells), the mean over points.
    """
    axes = centre_box(clouds).mT.contiguous()
    half = axes.amax(2, keepdim=True)
    axes = axes / half.maximum(0.05 * half.amax(1, keepdim=True)).clamp_min(1e-9)
    centres = (torch.arange(cells, device=clouds.device) + 0.5) * 2 / cells - 1
    closeness = (axes[:, :, None] - centres[:, None]).square() * -(cells**2) / 2
    x, y, z = closeness.clamp_min(-15).softmax(2).unbind(1)  # the floor keeps denormals away
    z = z if values is None else (values.mT[:, :, None] * z[:, None]).flatten(1, 2)
    grid = (x[:, :, None] * y[:, None]).flatten(1, 2) @ z.mT / clouds.shape[1]
    return grid.view(len(clouds), cells, cells, -1, cells).movedim(3, 1)


def uprightness(clouds: Tensor) -> Tensor:
    """(B,) evidence that z is up. Things that stand tend to be unlike their upside-down selves,
    like their mirror image, wide at the base, and snug in a box turned only about z."""
    clouds = align_heading(clouds)
    grid = soft_grid(clouds, 6)[:, 0].sqrt()
    x, y, z = ((grid - grid.flip(axis)).flatten(1).norm(dim=1) / 2**0.5 for axis in (1, 2, 3))
    half, height = clouds.amax(1).clamp_min(1e-3), clouds[..., 2]
    low = (height < -0.9 * half[:, 2:]) | (height <= height.quantile(0.01, dim=1, keepdim=True))
    feet = torch.where(
        low[..., None], clouds, clouds.take_along_dim(height.argmin(1)[:, None, None], 1)
    )
    base = ((feet.amax(1) - feet.amin(1)) / (2 * half))[:, :2].prod(1)
    return z - 0.6 * x.minimum(y) + 0.6 * base - 0.4 * half.prod(1).log()
