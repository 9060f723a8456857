"""What each library calls the settings that give larger leaves and stronger regularisation."""

from collections.abc import Callable, Mapping
from typing import Any

from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from tabdoor_ray.models.own.pipelines import is_from

_LEAVES = 0, 0.0125, 0.04  # the least share of the training rows in a leaf
_CURVATURE = 0.2  # of a row's log loss, about: what a booster counts the row as
_DEPTHS = 0, 3, 1  # trees of depth 1 add features up, so that no combination has a leaf of its own
_DECAYS = 0, 0.3, 2.0
_FORESTS = DecisionTreeClassifier, RandomForestClassifier, ExtraTreesClassifier

# A setting's new value, from the one that it has or None. No fix loosens a setting.
Change = Callable[[Any], Any]


def estimator_settings(model: Any, rows: int, leaves: int, regularise: int) -> dict[str, Any]:
    """Return what to give `set_params`, for every part of an estimator that is recognised."""
    inner = {f"{key}__": part for key, part in model.get_params().items()}
    settings: dict[str, Any] = {}
    for path, part in ({"": model} | inner).items():
        changes = _of_leaves(part, max(round(_LEAVES[leaves] * rows), 1), rows) if leaves else {}
        changes |= _of_regularising(part, regularise) if regularise else {}
        own = _changed(part.get_params(deep=False), changes) if changes else {}
        settings |= {path + key: value for key, value in own.items()}
    return settings


def network_settings(given: Mapping[str, Any], regularise: int) -> dict[str, Any]:
    """Return the settings to change in a model of the shared trainer."""
    return _changed(given, {"weight_decay": _at_least(_DECAYS[regularise])})


def _of_leaves(part: Any, least: int, rows: int) -> dict[str, Change]:
    weight = _at_least(max(round(least * _CURVATURE), 1))
    if is_from("xgboost", part) or is_from("lightgbm", part):
        return {"min_child_weight": weight}
    if is_from("catboost", part):  # its trees are symmetric, so it can only damp a small leaf
        return {"l2_leaf_reg": _at_least(least)}
    if isinstance(part, (*_FORESTS, GradientBoostingClassifier, HistGradientBoostingClassifier)):
        # Under 1, the setting is a share of the rows.
        return {"min_samples_leaf": lambda n: n if n * (rows if n < 1 else 1) > least else least}
    return {}


def _of_regularising(part: Any, level: int) -> dict[str, Change]:
    depth = _at_most(_DEPTHS[level])
    if is_from("catboost", part):
        return {"max_depth" if "max_depth" in part.get_params() else "depth": depth}
    if is_from("xgboost", part) or is_from("lightgbm", part):
        return {"max_depth": depth}
    if isinstance(part, GradientBoostingClassifier | HistGradientBoostingClassifier):
        return {"max_depth": depth}
    if isinstance(part, _FORESTS):  # they average their trees, which must each be deep enough
        return {"max_depth": _at_most(12 - 4 * level)}
    if isinstance(part, LogisticRegression) and isinstance(part.C, str):  # its `C` is not set
        return {"alpha": lambda given: max(given, 1) * 10**level}
    if isinstance(part, LogisticRegression | SVC | LinearSVC):
        return {"C": lambda given: float(f"{min(given, 1) / 10**level:.3g}")}
    if isinstance(part, MLPClassifier):
        return {"alpha": _at_least(_DECAYS[level])}
    return {}


def _at_least(value: float) -> Change:
    return lambda given: max(given or 0, value)


def _at_most(value: int) -> Change:
    """None, 0 and -1 all stand for no limit, or for a default that is deeper."""
    return lambda given: given if given and 0 < given < value else value


def _changed(given: Mapping[str, Any], changes: Mapping[str, Change]) -> dict[str, Any]:
    wanted = {key: change(given.get(key)) for key, change in changes.items()}
    return {key: value for key, value in wanted.items() if value != given.get(key)}
