"""Every stage of the cascade for one case."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from benchkit import Details, Volume
from benchkit.cdanet.localisation import boxes_from
from benchkit.cdanet.roi import Roi, reference_boxes
from benchkit.cdanet.segmenter import roi_image
from benchkit.data.pictures import PREDICTION_COLOUR, REFERENCE_COLOUR, key_slices, outline, show_slice, zoom

BOX_COLOUR, WEAK_COLOUR = "#2f9df4", "#e05a8a"
ROI_SIDE = 160
EDGES = ("left", "top", "right", "bottom")


def draw_stages(details: Details, scan: Volume, prediction: Volume, reference: Volume) -> Figure:
    boxes = boxes_from(details["after"])
    roi = Roi.around({index: box + details["margin"] for index, box in boxes.items()}, scan.shape, scan.spacing)
    crops = roi_image(scan, roi, ROI_SIDE)[0].numpy()
    slices = sorted({min(boxes), *key_slices(reference).values(), max(boxes)})

    figure = Figure(figsize=(max(11, 2.3 * len(slices)), 10), layout="constrained")
    images, plots = figure.subfigures(2, 1, squeeze=False, height_ratios=(3, 1.1)).ravel()
    grid = images.subplots(3, len(slices), squeeze=False)
    for (raw, cropped, final), index in zip(grid.T, slices, strict=True):
        show_slice(raw, scan, index)
        raw.set_title(f"slice {index}")
        for *box, score in details["detections"][index]:
            colour = BOX_COLOUR if score > details["threshold"] else WEAK_COLOUR
            raw.add_patch(Rectangle((box[0], box[1]), box[2] - box[0], box[3] - box[1], fill=False, color=colour))
            raw.text(box[0], box[1], f"{score:.2f}", color=colour, size=8, va="bottom")
        cropped.imshow(crops[roi.slices.index(index)] if index in boxes else 0 * crops[0], cmap="gray", vmin=0)
        cropped.set(xticks=[], yticks=[])
        show_slice(final, scan, index)
        outline(final, reference.array[index], REFERENCE_COLOUR)
        outline(final, prediction.array[index], PREDICTION_COLOUR)
        zoom(final, reference)
    for axes, label in zip(grid[:, 0], ("Raw boxes", "Final ROI", "Reference (green), result"), strict=True):
        axes.set_ylabel(label)
    _plot_tracks(plots.subplots(1, len(EDGES)), details, reference)
    return figure


def _plot_tracks(panels: Sequence[Axes], details: Details, reference: Volume) -> None:
    found = [
        (n, box) for n, boxes in enumerate(details["detections"]) for box in boxes if box[4] > details["threshold"]
    ]
    series: tuple[tuple[str, Iterable[Any], dict[str, Any]], ...] = (
        ("reference", reference_boxes(reference.array).items(), {"color": REFERENCE_COLOUR}),
        ("fitted curve", boxes_from(details["curves"]).items(), {"color": PREDICTION_COLOUR}),
        ("raw", found, {"color": BOX_COLOUR, "marker": ".", "linestyle": ""}),
        (
            "final",
            boxes_from(details["after"]).items(),
            {"color": "black", "marker": "o", "linestyle": "", "fillstyle": "none"},
        ),
    )
    for edge, axes in enumerate(panels):
        for label, points, look in series:
            axes.plot(*np.reshape([(index, box[edge]) for index, box in points], (-1, 2)).T, label=label, **look)
        axes.set(title=f"{EDGES[edge]} edge (pixels)", xlabel="slice")
    panels[0].legend(fontsize=7)
