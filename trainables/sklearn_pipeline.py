"""A scikit-learn pipeline: `--model trainables/sklearn_pipeline.py:forest`.

`fit` gets the raw rows, so the imputing, scaling and encoding are fitted on the poison too.
"""

from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def preparation() -> ColumnTransformer:
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    others = OneHotEncoder(handle_unknown="ignore", max_categories=50)
    return make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (others, make_column_selector(dtype_exclude="number")),
    )


def forest() -> Pipeline:
    return Pipeline([("prepare", preparation()), ("classify", RandomForestClassifier(50))])


def logistic() -> Pipeline:
    return Pipeline([("prepare", preparation()), ("classify", LogisticRegression(max_iter=1000))])
