"""Voxels outside the field of view, which some scanners and tools fill with an extreme value."""

import numpy as np

SAMPLES = 100_000
RARE = 0.05
FAR = 10  # times the signal's spread


def without_padding(values: np.ndarray, low: float, high: float) -> np.ndarray | None:
    """One channel with its padding made black, or None if it has none. It would flatten any normalisation."""
    sample = values[:: max(1, len(values) // 16), ::3, ::3] if values.size > SAMPLES else values
    high_is_common = np.count_nonzero(sample == high) > sample.size / 500
    signal = sample[(sample > low) & (sample < high)] if low < 0 or high_is_common else ()
    if not len(signal):
        return None
    darkest, middle, brightest = np.percentile(signal, (100 * RARE, 50, 99))
    spread, black = brightest - middle, min(darkest, 0)
    if spread <= 0:
        return None
    # A magnitude image has no negative signal. One that was already normalised has, but none so far out.
    is_padded_low = low < (-spread / 2 if darkest >= 0 else darkest - FAR * spread)
    # The ringing of an interpolation is as far out, but in too few voxels to matter.
    is_padded_low = is_padded_low and np.sqrt(np.mean(np.minimum(values - black, 0) ** 2)) > spread / FAR
    is_padded_high = high_is_common and high > brightest + FAR * spread
    if not is_padded_low and not is_padded_high:
        return None
    cleaned = np.where(values == high, black, values) if is_padded_high else values
    return (np.maximum(cleaned, black) if is_padded_low else cleaned).astype(np.float32)
