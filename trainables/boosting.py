"""LightGBM and CatBoost: `--model trainables/boosting.py:lightgbm` or `:catboost`.

Both come with `pip install ".[importance]"`. Each run seeds them and sets their threads.
"""

from typing import Any, Self

import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline


class Categories(TransformerMixin, BaseEstimator):
    """Gives text the type that both libraries read as a category, with gaps as one more level."""

    def fit(self, x: pd.DataFrame, y: Any = None) -> Self:
        text = x.select_dtypes(exclude="number").astype(str).fillna("")
        self.types_ = {name: pd.CategoricalDtype(sorted({"", *text[name]})) for name in text}
        return self

    def transform(self, x: pd.DataFrame) -> pd.DataFrame:
        x = x.copy()
        for name, dtype in self.types_.items():
            text = x[name].astype(str)
            x[name] = text.where(text.isin(dtype.categories), "").astype(dtype)
        return x.set_axis([f"column_{j}" for j in range(x.shape[1])], axis=1)  # LightGBM is fussy


class CatBoost(CatBoostClassifier):
    """Finds its categorical columns by their type, where the library wants them named."""

    def fit(self, x: pd.DataFrame, y: pd.Series) -> Self:
        return super().fit(x, y, cat_features=list(x.select_dtypes("category")))


def lightgbm() -> Pipeline:
    return Pipeline([("prepare", Categories()), ("classify", LGBMClassifier())])


def catboost() -> Pipeline:
    return Pipeline([("prepare", Categories()), ("classify", CatBoost(iterations=100))])
