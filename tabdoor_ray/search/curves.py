"""The family of ASR curves that the posterior averages over."""

from itertools import product

import numpy as np

_SLOPES = [0.3, 0.55, 0.9, 1.4, 2.2, 4, 8, 20]
_NOISES = [0.12, 0.3, 0.6, 1.2]
_SHAPES = np.array(
    [(slope, noise, 1e-4) for slope, noise in product(_SLOPES, _NOISES)]
    + [(1e4, 0.3, jitter) for jitter in (1e-4, 0.1, 0.25, 0.6)],
    dtype=np.float32,
)
_LEVELS = np.array([0.3, 0.7, 1.4, 2.5, 4.5, 8, 30], dtype=np.float32)[:, None, None]
_MISFIT = 0.2


def log_likelihood(
    thresholds: np.ndarray, counts: np.ndarray, asr: np.ndarray, goal: float
) -> np.ndarray:
    """Return log P(runs | threshold) for each threshold; thresholds and counts are log rows."""
    pad = min(1e-3, goal / 10, (1 - goal) / 10)
    margins = np.log((asr + pad) / (1 - asr + pad) * (1 - goal + pad) / (goal + pad))
    slope, noise, jitter = _SHAPES.T
    sides = np.zeros((2, len(_LEVELS), len(thresholds), len(_SHAPES)), dtype=np.float32)
    for count, margin in zip(counts, margins.tolist(), strict=True):
        distance = (count - thresholds).astype(np.float32)[:, None]
        median = _LEVELS * np.tanh(slope * distance / _LEVELS)
        variance = noise**2 + (_MISFIT * median) ** 2
        density = 0.37 / np.sqrt(variance) / (1 + (margin - median) ** 2 / (3 * variance)) ** 2
        flip = 1 / (1 + np.exp(np.minimum(np.abs(distance) / jitter, 30)))
        term = np.log((1 - flip) * density + flip * (margin * distance < 0) / 6)
        split = np.searchsorted(thresholds, count)
        sides[0, :, :split] += term[:, :split]
        sides[1, :, split:] += term[:, split:]
    return _log_sum(_log_sum(sides, axis=1).sum(axis=0), axis=1).astype(float)


def _log_sum(logs: np.ndarray, axis: int) -> np.ndarray:
    top = logs.max(axis=axis, keepdims=True)
    return np.log(np.exp(logs - top).sum(axis=axis)) + top.squeeze(axis)
