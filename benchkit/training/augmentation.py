"""Augmentation of whole batches, on their device and without waiting for it."""

import math

import torch
from torch.nn import functional as F

from benchkit.study.recipe import Augmentation

ELASTIC_NODES = 4
BLACK = -2.0  # about where no signal lies, once a scan is z-scored


def window_side(limits: Augmentation, patch: int) -> int:
    """The side of the crop that every turned and zoomed patch fits in."""
    angle = math.radians(min(limits.rotation_degrees, 45))
    reach = (math.cos(angle) + math.sin(angle)) * limits.zoom + 2 * limits.elastic
    return patch + 2 * math.ceil(patch * (reach - 1) / 2)


def augment(
    limits: Augmentation, windows: torch.Tensor, image_channels: int, patch: tuple[int, ...]
) -> tuple[torch.Tensor, torch.Tensor]:
    """Windows of (batch, channel, z, y, x) to images and label shares of `patch` (y, x) pixels."""
    warped = F.grid_sample(windows.flatten(1, 2), _grid(limits, windows, patch), align_corners=False)
    warped = warped.unflatten(1, windows.shape[1:3])
    return _shade(limits, warped[:, :image_channels]), warped[:, image_channels:]


def _grid(limits: Augmentation, windows: torch.Tensor, patch: tuple[int, ...]) -> torch.Tensor:
    count, device = len(windows), windows.device
    turn, zoom, flip_x, flip_y = _uniform((4, count, 1, 1), device)
    angle, scale = turn * math.radians(limits.rotation_degrees), limits.zoom**zoom
    cos, sin = scale * angle.cos(), scale * angle.sin()
    y, x = (torch.arange(side, device=device) - (side - 1) / 2 for side in patch)
    x = x * torch.where(flip_x < 0, -1, 1)
    y = y[:, None] * torch.where((flip_y < 0) & limits.flip_front_back, -1, 1)
    columns, rows = cos * x - sin * y, sin * x + cos * y
    if limits.elastic:
        shift = _smooth_field(count, 2, ELASTIC_NODES, patch, device) * limits.elastic * max(patch)
        columns, rows = columns + shift[:, 0], rows + shift[:, 1]
    return torch.stack([columns * (2 / windows.shape[-1]), rows * (2 / windows.shape[-2])], dim=-1)


def _shade(limits: Augmentation, images: torch.Tensor) -> torch.Tensor:
    count, channels, device = *images.shape[:2], images.device
    contrast, brightness, gamma, blur, noise = _uniform((5, count, channels, 1, 1, 1), device)
    if limits.coil:
        images = _with_coil(images, limits.coil)
    if limits.remap:
        images = _remapped(images, limits.remap)
    if limits.gamma != 1:
        low = images.amin(dim=(2, 3, 4), keepdim=True)
        span = images.amax(dim=(2, 3, 4), keepdim=True) - low + 1e-6
        images = ((images - low) / span + 1e-6) ** (limits.gamma**gamma) * span + low
    if limits.blur or limits.sharpen:
        blurred = F.avg_pool2d(images.flatten(1, 2), 3, 1, 1).view(images.shape)
        images = torch.lerp(images, blurred, blur.clamp(min=0) * limits.blur + blur.clamp(max=0) * limits.sharpen)
    images = images * limits.contrast**contrast + limits.brightness * brightness
    if limits.bias_field:
        field = _smooth_field(count, channels, 3, images.shape[-2:], device)[:, :, None] * limits.bias_field
        images = images * (1 + field / 2) + field
    return images + torch.randn_like(images) * (noise.abs() * limits.noise)


def _with_coil(images: torch.Tensor, share: float) -> torch.Tensor:
    chosen, gain, row, column, reach = torch.rand(5, len(images), 1, 1, 1, 1, device=images.device)
    y, x = (torch.linspace(-1, 1, side, device=images.device) for side in images.shape[-2:])
    distance = (y[:, None] - (0.1 + 0.7 * row)) ** 2 + (x - (column - 0.5) / 2) ** 2
    spot = 1.5 * gain * (chosen < share) * torch.exp(-distance / (2 * (0.08 + 0.2 * reach) ** 2))
    return images + (images - BLACK).clamp(min=0) * spot


def _remapped(images: torch.Tensor, share: float) -> torch.Tensor:
    """A wave on the grey levels: the idea of GIN (Ouyang et al.), without its random network."""
    chosen, height, frequency, phase = torch.rand(4, *images.shape[:2], 1, 1, 1, device=images.device)
    return images + 0.8 * height * (chosen < share) * torch.sin(images * (0.8 + 1.7 * frequency) + 2 * math.pi * phase)


def _uniform(shape: tuple[int, ...], device: torch.device) -> torch.Tensor:
    return torch.rand(shape, device=device) * 2 - 1


def _smooth_field(count: int, channels: int, nodes: int, size: tuple[int, ...], device: torch.device) -> torch.Tensor:
    coarse = _uniform((count, channels, nodes, nodes), device)
    return F.interpolate(coarse, size, mode="bilinear", align_corners=True)
