"""What sharing a training does to a count, judged by triggers that were also searched alone."""

import math
from collections.abc import Collection, Sequence
from statistics import fmean
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from tabdoor_ray.data.dataset import Dataset
from tabdoor_ray.search import Estimate

_TRUST_IN_SHARING = 0.7  # confirmations' worth of belief that sharing changes no count
_DOUBT = 1.15  # times either way, of a correction that few confirmations measured
# Sharing disturbs too much where it moves counts by this many times: all down, one up, or apart.
_ALL_HELPED, _ONE_HINDERED, _UNEVEN = 2.4, 1.5, 2.8
_SEEMS_HINDERED = 1.25  # times, on average
_NEAR_COPY, _RANKED_ROWS = 0.95, 2000  # a rank correlation, and the rows that it is taken over


class Correction(NamedTuple):
    """How many times a shared count is needed alone: probably, at least and at most."""

    factor: float
    least: float
    most: float


class Pair(NamedTuple):
    """One trigger's count when shared, with its lower bound, and its count alone."""

    shared: int
    shared_low: int
    alone: int

    @classmethod
    def of(cls, shared: Estimate, alone: Estimate, max_rows: int) -> Self:
        return cls(shared.rows or max_rows, shared.rows_low or 0, alone.rows or max_rows)

    def beside(self, rows: int) -> "Pair":
        """Return what it says of a larger count. Help that was worth 10 rows is little to 100."""
        more = max(rows - self.shared, 0) if self.alone > self.shared else 0
        return Pair(self.shared + more, self.shared_low + more, self.alone + more)

    def log_ratio(self, spare_rows: int) -> float:
        return math.log((self.alone + spare_rows) / (self.shared + spare_rows))


def correction(pairs: Sequence[Pair]) -> Correction:
    """Discount signs that triggers help each other, and take signs that they hinder in full."""
    ratios = [pair.log_ratio(spare_rows=1) for pair in pairs]
    if sum(ratios) >= 0:
        factor = math.exp(sum(ratios) / (len(ratios) + _TRUST_IN_SHARING))
        return Correction(factor, factor / _DOUBT, math.exp(max(ratios, default=0)) * _DOUBT)
    factor = math.exp(fmean(ratios))
    doubt = max(factor / math.exp(min(ratios)), _DOUBT)
    return Correction(factor, factor / doubt, factor * doubt)


def seems_hindered(pairs: Sequence[Pair]) -> bool:
    """Whether the counts are somewhat too high when shared."""
    return correction(pairs).factor < 1 / _SEEMS_HINDERED


def is_disturbed(pairs: Sequence[Pair]) -> bool:
    """Whether no one factor could correct the counts. A count that is too high gets no benefit."""
    if any(_ONE_HINDERED * p.alone < p.shared and p.alone + 1 < p.shared_low for p in pairs):
        return True
    if len(pairs) < 2:
        return False
    if sum(pair.alone for pair in pairs) > _UNEVEN * sum(pair.shared for pair in pairs):
        return True
    # A row more or less is a large ratio among small counts, and no sign of anything.
    sure = [pair.log_ratio(spare_rows=2) for pair in pairs]
    return fmean(sure) > math.log(_ALL_HELPED) or max(sure) - min(sure) > math.log(_UNEVEN)


def near_copies(dataset: Dataset, columns: Collection[int]) -> set[int]:
    """Return those that rank the rows much as another does. A model may heed only one of two."""
    order = np.array(sorted(columns))
    cells = pd.DataFrame(dataset.x[dataset.train][:_RANKED_ROWS, order])
    with np.errstate(invalid="ignore", divide="ignore"):  # a constant is like no other
        alike = np.abs(np.corrcoef(cells.rank(na_option="top").T, dtype=np.float32)) >= _NEAR_COPY
    return set(order[np.atleast_2d(alike).sum(axis=1) > 1].tolist())
