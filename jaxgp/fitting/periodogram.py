"""The frequencies in a residual, whether its rows are evenly spaced or not."""

import numpy as np
from jaxtyping import Float

from jaxgp_kernels.padding import rounded_up

CYCLES_A_ROW = 2
"""The most cycles tried for each row. Uneven rows show waves well beyond the Nyquist limit."""
OVERSAMPLING, BINS_A_CYCLE = 6, 8
PLANE_BINS, PLANE_CYCLES = 64, 16
"""Along each of two columns."""
ALIAS_POWER = 0.8
"""The share of a peak's power from which a slower peak is tried before it."""


def strongest_frequencies(
    x: Float[np.ndarray, " rows"], pulls: Float[np.ndarray, " rows"], count: int
) -> list[float]:
    """The angular frequencies of the highest peaks of `|Σ pull * exp(iωx)|`, by binning and one FFT.

    None is faster than the closest rows can tell from a slower one.
    """
    levels = np.unique(x)
    if len(levels) < 6 or not np.isfinite(pulls.sum() + (span := levels[-1] - levels[0])):
        return []
    nyquist = span / (2 * np.quantile(np.diff(levels), 0.1))
    most_cycles = min(nyquist, CYCLES_A_ROW * len(levels))
    bins = rounded_up(int(BINS_A_CYCLE * most_cycles) + 1)
    binned = np.bincount(np.rint((x - levels[0]) / span * bins).astype(int), pulls)
    power = np.abs(np.fft.rfft(binned, OVERSAMPLING * bins)[: int(OVERSAMPLING * most_cycles) + 2]) ** 2
    peaks = 1 + np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]))
    peaks = peaks[np.argsort(-np.minimum(power[peaks], ALIAS_POWER * power.max()), kind="stable")[:count]]
    below, at, above = power[peaks - 1], power[peaks], power[peaks + 1]
    summits = peaks + (above - below) / (2 * (2 * at - above - below))
    return (2 * np.pi * summits / OVERSAMPLING / span).tolist()


def strongest_plane_wave(X: Float[np.ndarray, "rows 2"], pulls: Float[np.ndarray, " rows"]) -> list[float]:
    """The angular frequencies, along each column, of the highest peak that is oblique to both."""
    spans, size = np.ptp(X, axis=0), OVERSAMPLING * PLANE_BINS
    if not np.isfinite(pulls.sum() + spans.sum()):
        return []
    binned = np.histogram2d(X[:, 0], X[:, 1], PLANE_BINS, weights=pulls)[0]
    across, along = np.fft.fftfreq(size, 1 / PLANE_BINS), np.fft.rfftfreq(size, 1 / PLANE_BINS)
    is_tried = np.outer(
        *[(np.abs(cycles) > 0.3) & (np.abs(cycles) < PLANE_CYCLES) for cycles in (across, along)]
    )
    power = np.abs(np.fft.rfft2(binned, (size, size))) * is_tried
    i, j = np.unravel_index(power.argmax(), power.shape)
    return (2 * np.pi * np.array([across[i], along[j]]) / spans).tolist()
