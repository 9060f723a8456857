"""The ASR curves that the posterior averages over, and how likely each makes the runs.

A run's margin is logit(ASR) - logit(goal). Its median is 0 at the threshold, leaves it at some
slope in log rows, and flattens towards a level on each side: the floor and the ceiling. Given
the threshold, slope and noise, the two sides are independent, so each is summed on its own.
"""

from itertools import product

import numpy as np

# Each value stands with its prior weight.
_SLOPES = {0.3: 0.4, 0.55: 0.4, 0.9: 0.6, 1.4: 1.2, 2.2: 1.0, 4.0: 1.0, 9.0: 1.0}
_NOISES = {0.15: 0.6, 0.35: 1.2, 0.7: 2.0, 1.3: 3.5, 2.4: 3.0}
_LEVELS = {0.4: 0.3, 1.1: 1.0, 2.4: 2.0, 4.5: 3.0, 9.0: 1.2}
# A cliff goes from floor to ceiling at once, at a log count that jitters from run to run.
_CLIFF_JITTERS = {1e-4: 1.0, 0.08: 1.5, 0.2: 1.5, 0.5: 0.5}
_CLIFF_SLOPE, _CLIFF_NOISE, _NO_JITTER = 1e4, 0.25, 1e-4

_SHAPES = [
    (slope, noise, _NO_JITTER, _SLOPES[slope] * _NOISES[noise])
    for slope, noise in product(_SLOPES, _NOISES)
] + [(_CLIFF_SLOPE, _CLIFF_NOISE, jitter, weight) for jitter, weight in _CLIFF_JITTERS.items()]
_SLOPE, _NOISE, _JITTER, _SHAPE_WEIGHT = np.array(_SHAPES, dtype=np.float32).T.copy()
_LEVEL, _LEVEL_WEIGHT = np.array(list(_LEVELS.items()), dtype=np.float32).T[:, :, None, None]

_DRIFT = 0.25  # how far the true median may stray from the curve, as a share of the margin
_FAR_NOISE = 0.15  # the noise that is added far from the goal, as a share of the margin
# Runs on a floor or ceiling far from the goal say nothing of the noise at the threshold.
_FLOOR_NOISE, _CEILING_NOISE, _FAR_LEVEL = 0.5, 1.0, 2.0
_STRAY_DENSITY = 1 / 6  # of a run that lands on the other side of a cliff
_STUDENT_PEAK = 0.3796  # the density at 0 of Student's t with 5 degrees of freedom


def log_likelihood(
    thresholds: np.ndarray, counts: np.ndarray, asr: np.ndarray, goal: float
) -> np.ndarray:
    """Return log P(runs | threshold) up to a constant, with the shape of `thresholds`.

    `thresholds` and `counts` are in log rows, and rise.
    """
    pad = min(1e-3, goal / 10, (1 - goal) / 10)
    margins = np.log((asr + pad) / (1 - asr + pad) * (1 - goal + pad) / (goal + pad))
    above = _side(thresholds, counts, margins, _CEILING_NOISE)
    below = _side(-thresholds[::-1], -counts[::-1], -margins[::-1], _FLOOR_NOISE)[::-1]
    shapes = _SLOPE == _CLIFF_SLOPE if is_all_or_nothing(asr, goal) else slice(None)
    return _log_sum((above + below).T[shapes], _SHAPE_WEIGHT[shapes, None])


def is_all_or_nothing(asr: np.ndarray, goal: float) -> bool:
    """Return whether the runs repeat just two ASRs, one on each side of the goal.

    Only a cliff does that: on a graded curve, noise would part the ties.
    """
    values, repeats = np.unique(asr, return_counts=True)
    return bool(len(values) == 2 and values[0] < goal <= values[1] and repeats.min() > 1)


def _side(
    thresholds: np.ndarray, counts: np.ndarray, margins: np.ndarray, flat_noise: float
) -> np.ndarray:
    """Return the log likelihood of the runs past each threshold, as (thresholds, shapes).

    No real curve is in the family. A Kalman filter walks outwards and tracks the median's drift
    from the curve, so many runs at one far count do not pass for many proofs of one slope.
    """
    total, drift, explained = np.zeros((3, len(_LEVEL), len(thresholds), len(_SLOPE)), np.float32)
    flat_excess = (flat_noise**2 - _NOISE**2) * (_LEVEL > _FAR_LEVEL)
    for count, margin in zip(counts.tolist(), margins.tolist(), strict=True):
        past = np.s_[..., : np.searchsorted(thresholds, count), :]
        distance = (count - thresholds[:, None][past]).astype(np.float32)
        flatness = np.tanh(_SLOPE * distance / _LEVEL)
        median = _LEVEL * flatness
        on_level = ((flatness**2) ** 2) ** 2
        noise_variance = _NOISE**2 + on_level * flat_excess + (_FAR_NOISE * median) ** 2
        drift_variance = (_DRIFT * median) ** 2 - explained[past]
        variance = drift_variance + noise_variance
        residual = margin - median - drift[past]
        surprise = 1 + residual**2 / (5 * variance)

        strays = 1 / (1 + np.exp(np.minimum(distance / _JITTER, 30)))
        on_curve = (1 - strays) * _STUDENT_PEAK / (np.sqrt(variance) * surprise**2 * surprise)
        density = on_curve + strays * (_STRAY_DENSITY if margin < 0 else 0)
        gain = on_curve / density * drift_variance / (drift_variance + noise_variance * surprise)
        total[past] += np.log(density)
        drift[past] += gain * residual
        explained[past] += gain * drift_variance
    return _log_sum(total, _LEVEL_WEIGHT)


def _log_sum(logs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the log of the weighted sum of exp(logs) over the first axis."""
    top = logs.max(axis=0)
    return top + np.log((weights * np.exp(np.maximum(logs - top, -60))).sum(axis=0))
