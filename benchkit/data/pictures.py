"""Contours over scans. These hold patients' pixels, so they are drawn only when asked for."""

import io
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchkit.data.volume import Volume, bounding_box

REFERENCE_COLOUR = "#3ddc84"
"""Green, for the true contour."""
PREDICTION_COLOUR = "#ff9f1c"
"""Orange, for a predicted one."""
MARGIN_MM = 18.0


def show_slice(axes: Axes, scan: Volume, index: int) -> None:
    """Draw a slice in grey. Pixel i spans i to i + 1 on the axes.

    Args:
        axes: Where to draw.
        scan: Its first channel is shown.
        index: The slice.
    """
    plane = scan.array[0, index]
    low, high = np.percentile(plane, (0.5, 99))
    extent = (0, plane.shape[1], plane.shape[0], 0)
    axes.imshow(plane, cmap="gray", vmin=low, vmax=high, extent=extent, aspect=scan.spacing[1] / scan.spacing[2])
    axes.set(xticks=[], yticks=[])


def outline(axes: Axes, labels: np.ndarray, colour: str) -> None:
    """Draw the gland's contour, and a thinner one for the second zone.

    Args:
        axes: Where to draw.
        labels: One slice of a label map.
        colour: Any that matplotlib takes.
    """
    rows, columns = (np.arange(size + 2) - 0.5 for size in labels.shape)
    for mask, width in ((labels > 0, 1.2), (labels == 2, 0.6)):
        if mask.any():
            axes.contour(columns, rows, np.pad(mask, 1), [0.5], colors=colour, linewidths=width)


def zoom(axes: Axes, volume: Volume) -> None:
    """Zoom to a square around the labelled voxels.

    Args:
        axes: What to zoom.
        volume: A label map.
    """
    if box := bounding_box(volume.array):
        sides = [(span.stop - span.start) * step for span, step in zip(box[1:], volume.spacing[1:], strict=True)]
        y, x = ((span.start + span.stop) / 2 for span in box[1:])
        down, across = ((max(sides) / 2 + MARGIN_MM) / step for step in volume.spacing[1:])
        axes.set(xlim=(x - across, x + across), ylim=(y + down, y - down))


def key_slices(reference: Volume) -> dict[str, int]:
    """The middle slice of each third of the gland, by the third's name.

    Args:
        reference: A label map.
    """
    span = (bounding_box(reference.array) or (slice(0, reference.shape[0]),))[0]
    shares = {"base": 5 / 6, "mid-gland": 1 / 2, "apex": 1 / 6}
    return {name: span.start + int(share * (span.stop - span.start)) for name, share in shares.items()}


def contour_sheet(scan: Volume, reference: Volume, predictions: Mapping[str, np.ndarray]) -> Figure:
    """A column for each model; rows for base, mid-gland and apex."""
    figure = Figure(figsize=(0.3 + 1.7 * len(predictions), 5.6), layout="constrained")
    grid = figure.subplots(3, len(predictions), squeeze=False)
    for row, (region, index) in zip(grid, key_slices(reference).items(), strict=True):
        for axes, labels in zip(row, predictions.values(), strict=True):
            show_slice(axes, scan, index)
            outline(axes, reference.array[index], REFERENCE_COLOUR)
            outline(axes, labels[index], PREDICTION_COLOUR)
            zoom(axes, reference)
        row[0].set_ylabel(region)
    for axes, name in zip(grid[0], predictions, strict=True):
        axes.set_title(name, size=8, parse_math=False)
    return figure


def jpeg(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="jpeg", dpi=110, pil_kwargs={"quality": 88})
    return buffer.getvalue()
