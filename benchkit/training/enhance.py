"""The slice preprocessing of Lu et al. 2020: normalisation, CLAHE and curvature-flow smoothing."""

import numpy as np

CLAHE_CLIP_LIMIT = 2.0
CLAHE_TILES = (4, 4)
FLOW_TIME_STEP = 0.125
FLOW_ITERATIONS = 2


def enhance(image: np.ndarray, visible: np.ndarray | None = None) -> np.ndarray:
    """Normalise each slice, and give it CLAHE and curvature-flow smoothing.

    Args:
        image: (channel, z, y, x).
        visible: A (z, y, x) mask. Pixels outside it come out 0.
    """
    import cv2  # few recipes need these two, and every job imports this module
    import SimpleITK as sitk

    visible = np.ones(image.shape[1:], bool) if visible is None else visible
    clahe = cv2.createCLAHE(CLAHE_CLIP_LIMIT, CLAHE_TILES)
    enhanced = np.zeros(image.shape, np.float32)
    for channel, result in zip(image, enhanced, strict=True):
        low, high = np.percentile(channel[visible], (0.5, 99.5))
        grey = (np.clip((channel - low) / max(high - low, 1e-12), 0, 1) * 255).round().astype(np.uint8)
        for index, plane in enumerate(grey * visible):
            equalised = sitk.GetImageFromArray(clahe.apply(plane).astype(np.float32))
            result[index] = sitk.GetArrayFromImage(sitk.CurvatureFlow(equalised, FLOW_TIME_STEP, FLOW_ITERATIONS))
    return enhanced * visible / np.float32(64)  # about unit variance, with black at zero like the padding
