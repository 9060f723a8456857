"""Which rows are used, and in which part."""

import numpy as np

from tabdoor_ray.seeds import stream

TRAIN, VALIDATION, TEST = 0, 1, 2
_HELD_OUT = 0.2  # of all rows for the test part, then of the rest for validation: 64/16/20


def draw(
    y: np.ndarray, parts: np.ndarray, sample: int | None, balance: bool, seed: int
) -> np.ndarray:
    """Return the ids of the rows in use, shuffled. `balance` cuts classes to the smallest.

    A sample leaves the test rows that `parts` marks whole, and does not count them.
    """
    ids = np.arange(len(y), dtype=np.int32)
    stream(seed, "split").shuffle(ids)
    if balance:
        counts = np.bincount(y)
        ids = ids[_ranks(y[ids]) < counts[counts > 0].min()]
    return np.delete(ids, np.flatnonzero(parts[ids] != TEST)[sample:]) if sample else ids


def split(y: np.ndarray, parts: np.ndarray, seed: int) -> tuple[np.ndarray, int, int]:
    """Order shuffled rows by part. Return that order, and the training and validation sizes.

    A test or validation part that `parts` lacks is cut from its training rows, class by class.
    Every class keeps a training row.
    """
    parts = parts.copy()
    for part in (TEST, VALIDATION):
        if not (parts == part).any():
            free = np.flatnonzero(parts == TRAIN)
            counts = np.bincount(y[free])
            # Rounding the running total keeps the part's size exact.
            quotas = np.diff(np.rint(np.cumsum(counts) * _HELD_OUT), prepend=0).astype(np.int32)
            parts[free[_ranks(y[free]) < np.minimum(quotas, counts - 1)[y[free]]]] = part
    # A rare class fills its quota sooner or later than others, so shuffle once more.
    rng = stream(seed, "order")
    groups = [rng.permutation(np.flatnonzero(parts == part)) for part in (TRAIN, VALIDATION, TEST)]
    return np.concatenate(groups), len(groups[TRAIN]), len(groups[VALIDATION])


def _ranks(y: np.ndarray) -> np.ndarray:
    """Return how many rows of its own class come before each row."""
    counts = np.bincount(y)
    ranks = np.empty(len(y), dtype=np.int32)
    starts = (np.cumsum(counts) - counts).astype(np.int32)
    ranks[np.argsort(y, kind="stable")] = np.arange(len(y), dtype=np.int32) - starts.repeat(counts)
    return ranks
