"""The steps that go before a model. They keep the columns, their order and their units."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder

from tabdoor_ray.hardening.shipped.cells import as_level, as_numbers


class ByColumn(TransformerMixin, BaseEstimator):
    """A step that rewrites some columns of a data frame. `share` is of the training rows."""

    def __init__(self, columns: Any, share: float = 1) -> None:
        self.columns, self.share = columns, share

    def fit(self, x: pd.DataFrame, y: Any = None) -> Self:
        least = int(np.ceil(self.share * len(x)))
        self.learnt_ = {name: self.learn(x[name], least) for name in self.columns if name in x}
        return self

    def transform(self, x: pd.DataFrame) -> pd.DataFrame:
        x = x.copy()
        for name, learnt in self.learnt_.items():
            x[name] = self.apply(x[name], *learnt)
        return x

    learn: Any  # from a column's training cells and the share as a count, to a tuple
    apply: Any  # from a column's cells and that tuple, to its new cells


class Clip(ByColumn):
    """Pulls the lowest and the highest share of each column in to where the rest end."""

    def learn(self, cells: pd.Series, least: int) -> tuple:
        order = (numbers := as_numbers(cells)).argsort()[: np.count_nonzero(~np.isnan(numbers))]
        inner = order[least:-least] if len(order) > 2 * least else order
        ends = inner[[0, -1]] if len(inner) else [0, 0]
        return *numbers[ends], *cells.iloc[ends]

    def apply(self, cells: pd.Series, low: float, high: float, first: Any, last: Any) -> Any:
        numbers = as_numbers(cells)
        return cells.mask(numbers < low, first).mask(numbers > high, last)


class Bin(ByColumn):
    """Cuts each column into bins that hold at least the share, and gives each its middle cell.

    Missing cells are a bin too. If they are too few for one, they join the median's.
    """

    def learn(self, cells: pd.Series, least: int) -> tuple:
        order = (numbers := as_numbers(cells)).argsort()  # missing cells come last
        known, starts = numbers[order][: np.count_nonzero(~np.isnan(numbers))], [0]
        for start in np.flatnonzero(np.diff(known)) + 1:
            if starts[-1] + least <= start <= len(known) - least:
                starts.append(int(start))
        middles = (np.array(starts) + np.array([*starts[1:], len(known)])) // 2
        usual = middles[np.searchsorted(starts, len(known) // 2, "right") - 1]
        missing = -1 if len(order) - len(known) >= least else usual
        return known[starts[1:]], cells.iloc[order[np.append(middles, missing)]].array

    def apply(self, cells: pd.Series, edges: np.ndarray, middles: Any) -> Any:
        numbers = as_numbers(cells)
        return middles.take(np.where(np.isnan(numbers), -1, edges.searchsorted(numbers, "right")))


class Merge(ByColumn):
    """Makes one level of those with less than the share, and of any new one.

    If even together they have less, they join the commonest level.
    """

    def learn(self, cells: pd.Series, least: int) -> tuple:
        counts = cells.value_counts(dropna=False)
        rare = counts[counts < least]
        other = (rare if rare.sum() >= least else counts).idxmax()
        return list(counts.index[counts >= least]), other

    def apply(self, cells: pd.Series, kept: list, other: Any) -> Any:
        return cells.where(cells.isin(kept), other)


class Drop(ByColumn):
    """Gives every row the same cell, so that the model can learn nothing from the column."""

    def learn(self, cells: pd.Series, least: int) -> tuple:
        return (cells.iloc[[cells.notna().argmax()]].array,)

    def apply(self, cells: pd.Series, only: Any) -> Any:
        return only.repeat(len(cells))


class Encode(TransformerMixin, BaseEstimator):
    """Gives the features as an array of floats, in which a category is its level's position.

    `features` has each category's levels. Any other level is missing. With `frame`, it gives a
    data frame whose categories are typed as such, and a missing level is -1.
    """

    def __init__(self, features: Any, frame: bool = False) -> None:
        self.features, self.frame = features, frame

    def fit(self, x: pd.DataFrame, y: Any = None) -> Self:
        self.codes_ = {
            name: {as_level(level): code for code, level in enumerate(levels or ())}
            for name, levels in self.features.items()
        }
        return self

    def transform(self, x: pd.DataFrame) -> Any:
        columns = [self.encoded(x[name], known) for name, known in self.codes_.items()]
        return pd.DataFrame(dict(enumerate(columns))) if self.frame else np.column_stack(columns)

    def encoded(self, cells: pd.Series, known: dict) -> Any:
        if not known:
            return as_numbers(cells)
        places, levels = pd.factorize(cells, use_na_sentinel=False)
        codes = np.array([known.get(as_level(level), -1) for level in levels], int)[places]
        if self.frame:
            return pd.Categorical(codes, range(-1, len(known)))
        return np.where(codes < 0, np.nan, codes)


class Filtered(Pipeline):
    """A pipeline that leaves out the training rows whose label a simple model finds unlikely."""

    def fit(self, x: pd.DataFrame, y: Any, **keywords: Any) -> Self:
        kept = self.kept(x, y)
        return super().fit(x[kept], y[kept], **keywords)

    @staticmethod
    def kept(x: pd.DataFrame, y: Any) -> np.ndarray:
        tenths = x.select_dtypes(["number", "datetime"]).rank(pct=True).mul(10).round()
        codes = [pd.factorize(tenths.get(name, x[name]))[0] for name in x]
        encoder = OneHotEncoder(min_frequency=0.02)
        rows, classes = encoder.fit_transform(np.transpose(codes)), pd.factorize(np.asarray(y))[0]
        judge = LogisticRegression(alpha=10, class_weight="balanced", max_iter=300)
        shares = judge.fit(rows, classes).predict_proba(rows)
        return shares[np.arange(len(x)), classes] >= 0.1 * shares.max(axis=1)
