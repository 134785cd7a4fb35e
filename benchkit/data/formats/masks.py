"""Reading a mask as one label map, however it was saved."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchkit.common.errors import InputError, some
from benchkit.data.formats.dicom_masks import mask_file, read_segments
from benchkit.data.formats.io import extension, read_volume
from benchkit.data.formats.itk import open_header
from benchkit.data.formats.segments import Segment, flatten
from benchkit.data.labels import LabelMap
from benchkit.data.volume import Volume, bounding_box

NEAR_INTEGER = 0.02
SLICER_TYPE_CODE = re.compile(r"TerminologyEntry:[^~]*~[^~]*~SCT\^(\d+)")


class Mask(NamedTuple):
    volume: Volume  # uint8, in the file's own numbering; named segments are in that of the labels given
    values: tuple[int, ...]  # those that are not zero
    named_zones: bool = False


def read_mask(path: Path, labels: LabelMap | None = None, grid: Callable[[], Volume] | None = None) -> Mask:
    """`labels` choose among segments that have no known name, and `grid` is asked for only to fill contours."""
    if path.exists() and not (extension(path) and path.is_file()) and (header := mask_file(path)):
        volume, segments = read_segments(header, grid)
        volume = replace(volume, header="certain")
    else:
        volume = read_volume(path)
        volume = volume.with_array(_whole_numbers(volume.array, path))
        segments = _slicer_segments(path, volume) if extension(path) in (".nrrd", ".nhdr") else []
        if not segments:
            return _with_values(volume.with_array(_from_channels(volume.array, path)))
    array, named_zones, remarks = flatten(segments, volume.shape, labels, path)
    return _with_values(replace(volume.with_array(array), remarks=remarks), named_zones)


def _with_values(volume: Volume, named_zones: bool = False) -> Mask:
    inside = volume.array[bounding_box(volume.array) or np.s_[:1]]
    present = [value for value in range(1, int(inside.max()) + 1) if (inside == value).any()]
    return Mask(volume, tuple(present), named_zones)


def _whole_numbers(channels: np.ndarray, path: Path) -> np.ndarray:
    if channels.dtype == np.uint8:
        return channels
    whole = np.zeros(channels.shape, np.uint8)
    for array, result in zip(channels, whole, strict=True):
        if box := bounding_box(array):
            inside, rounded = array[box], np.rint(array[box])
            if not ((np.abs(inside - rounded) <= NEAR_INTEGER) & (rounded >= 0) & (rounded <= 255)).all():
                values = some(f"{value:.3g}" for value in np.unique(np.round(inside, 2)))
                raise InputError(
                    f"{path} holds the values {values}, which are not labels from 0 to 255. "
                    "If it is a probability map, threshold it first."
                )
            result[box] = rounded
    return whole


def _from_channels(channels: np.ndarray, path: Path) -> np.ndarray:
    """One-hot channels spell out a label map, with or without a first one for the background."""
    if len(channels) == 1:
        return channels[0]
    counts = np.count_nonzero(channels, axis=0)
    is_one_hot = counts.max() <= 1 and len(channels) < 255 and ((channels == 0) | (channels == channels.max())).all()
    has_background = bool(counts.all())
    if not is_one_hot or (has_background and 2 * np.count_nonzero(channels[0]) < counts.size):
        raise InputError(
            f"{path} has {len(channels)} channels, which are not one-hot with the background first. Save one label map."
        )
    labels = channels.argmax(axis=0).astype(np.uint8)
    return labels if has_background else (labels + 1) * (counts > 0)


def _slicer_segments(path: Path, layers: Volume) -> list[Segment]:
    header = open_header(path, "NrrdImageIO")
    fields = {key: header.GetMetaData(key) for key in header.GetMetaDataKeys() if key.startswith("Segment")}
    found: list[tuple[dict[str, str], int, int]] = []
    try:
        while f"Segment{len(found)}_ID" in fields:
            own = {
                key.partition("_")[2]: text for key, text in fields.items() if key.startswith(f"Segment{len(found)}_")
            }
            found.append((own, int(own.get("Layer", len(found))), int(own.get("LabelValue", 1))))
        values = [value for _, _, value in found]
        numbers = values if len(set(values)) == len(values) else range(1, len(found) + 1)  # each layer counts from 1
        codes = [SLICER_TYPE_CODE.search(own.get("Tags", "")) for own, _, _ in found]
        return [
            Segment(number, own.get("Name", ""), layers.array[layer] == value, code[1] if code else "")
            for number, (own, layer, value), code in zip(numbers, found, codes, strict=True)
        ]
    except (ValueError, IndexError) as error:
        raise InputError(f"{path} describes segments that it does not hold. Export it again.") from error
