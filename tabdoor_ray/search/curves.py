"""The ASR curves that the posterior averages over, and how likely each makes the runs.

A run's margin is logit(ASR) - logit(goal). Its median is 0 at the threshold, leaves it at some
slope in log rows, and flattens towards a level on each side: the floor and the ceiling. Given
the threshold and the shape (a slope and a noise), the two sides are independent, so each is
summed on its own. The constants are fitted: docs/search.md says to what.
"""

import math
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

TYPICAL_SLOPE = 1.5
NEAR_MARGIN = 1.2  # within this of the goal, a run tells which attack would reach it first
FAR_MARGIN = 2.5  # one beyond this says no more of how far off the threshold is

_SLOPES = [0.47, 0.93, 1.6, 3.0, 5.3, 13.5]
_NOISES = [0.14, 0.39, 0.84, 2.2]
# Prior weights, a row for each slope: the steeper a curve, the noisier it tends to be.
_WEIGHTS = [
    [1.5, 1.8, 3.0, 1.5],
    [1.3, 2.4, 2.4, 3.0],
    [1.5, 3.8, 3.9, 9.0],
    [0.8, 2.9, 4.1, 12.5],
    [0.2, 1.2, 2.4, 11.0],
    [0.1, 0.9, 3.0, 22.0],
]
# A cliff goes from floor to ceiling at once, at a log count that jitters from run to run.
_NO_JITTER, _CLIFF_SLOPE, _CLIFF_NOISE = 1e-4, 1e4, 0.2
_CLIFF_WEIGHTS = {_NO_JITTER: 0.2, 0.08: 0.8, 0.17: 2.0, 0.32: 3.0}

_SHAPES = [(slope, noise, _NO_JITTER) for slope, noise in product(_SLOPES, _NOISES)]
_SHAPES += [(_CLIFF_SLOPE, _CLIFF_NOISE, jitter) for jitter in _CLIFF_WEIGHTS]
_SLOPE, _NOISE, _JITTER = np.array(_SHAPES, dtype=np.float32).T.copy()
_PRIOR = np.array([*np.ravel(_WEIGHTS), *_CLIFF_WEIGHTS.values()])
# Runs that tie exactly come from a cliff, and most likely from one without jitter.
_EXACT_STEP_PRIOR = _PRIOR * (_SLOPE == _CLIFF_SLOPE) * np.where(_JITTER > _NO_JITTER, 1, 200)

_LEVEL = np.array([0.5, 1.05, 2.3, 4.2, 8.7], dtype=np.float32)[:, None, None]
_FAR_LEVEL = 2.0

_DRIFT = 0.24  # how far the true median may stray from the curve, as a share of the margin
_ROUGHNESS = 0.01  # the variance that it also gains with each unit of log rows and of noise
_FAR_NOISE = 0.25  # the noise that is added far from the goal, as a share of the margin
_FEW_ROWS = 4  # the count at which the luck of which rows are poisoned doubles the variance
_OUTLIER_DENSITY = 5e-4  # of a run that follows no curve, such as a training that collapsed
_STRAY_DENSITY = 0.25  # of a run that lands on the other side of a cliff
_FREEDOM, _STUDENT_PEAK = 11, 0.39  # the noise is Student's t, with this density at 0


@dataclass(frozen=True)
class _Side:
    """The prior weight of each level, and the noise of runs that sit on a far level.

    Such runs say nothing of the noise at the threshold.
    """

    level_weights: tuple[float, ...]
    flat_noise: float


_FLOOR = _Side((0.2, 0.5, 4.4, 4.8, 1.6), flat_noise=0.38)
_CEILING = _Side((0.3, 0.8, 2.4, 4.3, 0.9), flat_noise=0.6)


def log_likelihood(
    thresholds: np.ndarray, counts: np.ndarray, asr: np.ndarray, goal: float
) -> np.ndarray:
    """Return log P(runs | threshold) up to a constant, with the shape of `thresholds`.

    `thresholds` and `counts` are in log rows, and rise.
    """
    margins = margin(asr, goal)
    above = _walk(_CEILING, thresholds, counts, margins)
    below = _walk(_FLOOR, -thresholds[::-1], -counts[::-1], -margins[::-1])[::-1]
    prior = _EXACT_STEP_PRIOR if is_exact_step(counts, asr, goal) else _PRIOR
    return _log_sum((above + below).T[prior > 0], prior[prior > 0, None])


def margin(asr: Any, goal: float) -> Any:
    """Return logit(ASR) - logit(goal), kept finite at an ASR of 0 and of 1."""
    pad = min(1e-3, goal / 10, (1 - goal) / 10)
    return np.log((asr + pad) / (1 - asr + pad) * (1 - goal + pad) / (goal + pad))


def is_exact_step(counts: np.ndarray, asr: np.ndarray, goal: float) -> bool:
    """Return whether the runs repeat just two ASRs, with every miss below every hit.

    Only a step does that: on a graded curve, noise would part the ties.
    """
    values, repeats = np.unique(asr, return_counts=True)
    if len(values) != 2 or not values[0] < goal <= values[1] or repeats.min() < 2:
        return False
    return bool(counts[asr < goal].max() < counts[asr >= goal].min())


def _walk(
    side: _Side, thresholds: np.ndarray, counts: np.ndarray, margins: np.ndarray
) -> np.ndarray:
    """Return the log likelihood of the runs past each threshold, as (thresholds, shapes).

    No real curve is in the family. A Kalman filter walks outwards and tracks the median's drift
    from the curve, so many runs at one far count do not pass for many proofs of one slope.
    """
    total, drift, explained = np.zeros((3, len(_LEVEL), len(thresholds), len(_SLOPE)), np.float32)
    flat_excess = (side.flat_noise**2 - _NOISE**2) * (_LEVEL > _FAR_LEVEL)
    for count, own in zip(counts.tolist(), margins.tolist(), strict=True):
        past = np.s_[..., : np.searchsorted(thresholds, count), :]
        distance = (count - thresholds[:, None][past]).astype(np.float32)
        rise = ((_SLOPE * distance / _LEVEL) ** 2) ** 2
        flatness = rise / (1 + rise)
        median = _LEVEL * np.sqrt(np.sqrt(flatness))
        near_variance = _NOISE**2 * (1 + _FEW_ROWS / math.exp(abs(count)))
        noise_variance = near_variance + flatness**2 * flat_excess + (_FAR_NOISE * median) ** 2
        drift_variance = (_DRIFT * median) ** 2 + _ROUGHNESS * _NOISE * distance - explained[past]
        variance = drift_variance + noise_variance
        residual = own - median - drift[past]
        surprise = 1 + residual**2 / (_FREEDOM * variance)
        student = _STUDENT_PEAK * surprise ** (-(_FREEDOM + 1) / 2) / np.sqrt(variance)

        strays = 1 / (1 + np.exp(np.minimum(distance / _JITTER, 30)))
        on_curve = (1 - strays) * student
        density = on_curve + strays * (_STRAY_DENSITY if own < 0 else 0) + _OUTLIER_DENSITY
        gain = on_curve / density * drift_variance / (drift_variance + noise_variance * surprise)
        total[past] += np.log(density)
        drift[past] += gain * residual
        explained[past] += gain * drift_variance
    return _log_sum(total, np.array(side.level_weights, dtype=np.float32)[:, None, None])


def _log_sum(logs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the log of the weighted sum of exp(logs) over the first axis."""
    top = logs.max(axis=0)
    return top + np.log((weights * np.exp(np.maximum(logs - top, -60))).sum(axis=0))
