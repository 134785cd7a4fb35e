"""Random augmented patches from preprocessed cases."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from benchkit.study.recipe import Augmentation
from benchkit.training.augmentation import augment, window_side
from benchkit.training.devices import has_room, send
from benchkit.training.preprocessing import with_context

ANCHORS_PER_CASE = 2_000


class Patches(NamedTuple):
    """A training batch.

    Args:
        images: (batch, channel, *patch).
        targets: (batch, class, *patch): each class's share of a voxel, background first.
    """

    images: torch.Tensor
    targets: torch.Tensor


class PatchSampler:
    """A batch source. Positions are drawn on the host, so a step never waits for the device.

    `examples` are (channel, z, y, x) arrays as `Preprocessing.example` makes them. They move to a GPU if
    they fit, and otherwise stay memory-mapped. A `foreground` share of each batch is centred on a
    structure and the rest falls anywhere in the scan; None centres every patch in its slice.
    """

    def __init__(
        self,
        examples: Sequence[np.ndarray],
        image_channels: int,
        patch: tuple[int, ...],
        batch: int,
        augmentation: Augmentation,
        foreground: float | None,
        device: torch.device,
        context: int = 0,
    ) -> None:
        self.image_channels, self.patch, self.batch, self.context = image_channels, patch, batch, context
        self.augmentation, self.foreground, self.device = augmentation, foreground, device
        self.depth = patch[0] if len(patch) == 3 else 1
        self.window = np.array([self.depth + 2 * context, *[window_side(augmentation, max(patch[-2:]))] * 2])
        self.anchors = [_anchors(example[image_channels:]) for example in examples] if foreground is not None else []
        fits = has_room(device, sum(example.nbytes for example in examples))
        self.home = device if fits else torch.device("cpu")
        self.examples = [torch.from_numpy(example).to(self.home) for example in examples]

    def __call__(self, random: np.random.Generator) -> Patches:
        windows = torch.zeros(self.batch, len(self.examples[0]), *self.window.tolist(), device=self.home)
        for window in windows:
            case = int(random.integers(len(self.examples)))
            _copy_window(self.examples[case], self._corner(case, random), window)
        if self.home != self.device:
            windows = send(windows, self.device)
        images, shares = augment(self.augmentation, windows, self.image_channels, self.patch[-2:])
        images, shares = with_context(images, self.context), shares.narrow(2, self.context, self.depth)
        if len(self.patch) == 2:
            images, shares = images[:, :, 0], shares[:, :, 0]
        background = (1 - shares.sum(dim=1, keepdim=True)).clamp(min=0)
        return Patches(images.contiguous(), torch.cat([background, shares], dim=1))

    def _corner(self, case: int, random: np.random.Generator) -> list[int]:
        shape = np.array(self.examples[case].shape[1:])
        patch = np.array([self.depth, *self.patch[-2:]])
        if self.foreground is None:
            centre = np.array([random.uniform(0, shape[0]), *shape[1:] / 2])
            centre[1:] += random.uniform(-0.03, 0.03, 2) * patch[1:]
        elif len(self.anchors[case]) and random.random() < self.foreground:
            anchor = self.anchors[case][random.integers(len(self.anchors[case]))]
            centre = anchor + 0.5 + random.uniform(-0.25, 0.25, 3) * patch
        else:
            centre = random.uniform(0, shape)
        # Prediction slides a window inside the scan, so training patches stay nearly inside it too.
        slack = np.maximum(shape - patch, 0) / 2 + patch // 8
        centre = np.clip(centre, shape / 2 - slack - 0.49, shape / 2 + slack + 0.49)
        return np.rint(centre - self.window / 2).astype(int).tolist()


def _anchors(shares: np.ndarray) -> np.ndarray:
    """Foreground positions, equally many from each slice, so that base and apex are not starved."""
    mask = shares.sum(axis=0, dtype=np.float32) > 0.5
    slices = np.flatnonzero(mask.any(axis=(1, 2)))
    anchors = [np.empty((0, 3), int)]
    for index in slices:
        pixels = np.argwhere(mask[index])
        chosen = np.linspace(0, len(pixels) - 1, max(1, ANCHORS_PER_CASE // len(slices))).astype(int)
        anchors.append(np.insert(pixels[chosen], 0, index, axis=1))
    return np.concatenate(anchors)


def _copy_window(example: torch.Tensor, corner: list[int], window: torch.Tensor) -> None:
    source, target = [slice(None)], [slice(None)]
    for start, size, length in zip(corner, example.shape[1:], window.shape[1:], strict=True):
        low, high = max(start, 0), max(min(start + length, size), start, 0)
        source.append(slice(low, high))
        target.append(slice(low - start, high - start))
    window[tuple(target)] = example[tuple(source)]
