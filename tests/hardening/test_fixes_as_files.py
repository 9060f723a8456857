"""Each fix as its `hardened.py` builds it."""

import re
import runpy
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import all_estimators
from xgboost import XGBClassifier

from tabdoor_ray.data.load import load_dataset
from tabdoor_ray.data.overlay import Overlay
from tabdoor_ray.data.spec import DataSpec
from tabdoor_ray.hardening.fix import Fix, suitable
from tabdoor_ray.hardening.knobs import estimator_settings
from tabdoor_ray.hardening.shipped.steps import Bin, Clip, Drop, Encode, Merge
from tabdoor_ray.hardening.source import attackable, source_of
from tabdoor_ray.hardening.subject import subject_of
from tabdoor_ray.models import parse_model
from tabdoor_ray.models.model import Worker
from tabdoor_ray.models.own.pipelines import prepare

ODD = 'job """\n\\'  # a name that would end a docstring or a comment
RECOGNISED = {
    *("DecisionTreeClassifier", "RandomForestClassifier", "ExtraTreesClassifier"),
    *("GradientBoostingClassifier", "HistGradientBoostingClassifier"),
    *("LogisticRegression", "SVC", "LinearSVC", "MLPClassifier"),
}
EVERYTHING = Fix(clip=True, bins=0.1, merge=0.1, drop=(ODD,), filter=True, leaves=1, regularise=1)


@pytest.fixture(scope="module")
def table():
    random, rows = np.random.default_rng(0), 600
    frame = pd.DataFrame(
        {
            "income": np.where(random.random(rows) < 0.02, np.nan, random.normal(50, 10, rows)),
            "age": random.integers(18, 80, rows),
            "since": pd.Timestamp("2020") + pd.to_timedelta(random.integers(0, 900, rows), "D"),
            "region": random.choice(["north", "south", "isle"], rows, p=[0.6, 0.38, 0.02]),
            ODD: random.choice(["clerk", "cook", "pilot"], rows),
            "owner": random.random(rows) < 0.4,
        }
    )
    frame["y"] = (frame.age + random.normal(0, 10, rows) > 50).astype(int)
    return load_dataset(DataSpec(source=frame, label="y", target=1), 0, lambda: None)


def forest():
    encode = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["region", ODD]),
        ("passthrough", ["income", "age", "owner"]),
    )
    return make_pipeline(encode, RandomForestClassifier(1, bootstrap=False, max_features=None))


def written(source, folder):
    for name, content in source.files.items():
        (folder / name).write_bytes(content)
    return folder / "hardened.py"


def part(table, rows):
    return table.frame(table.x[rows]), table.y[rows]


@pytest.mark.parametrize(
    "model",
    [
        {"name": "xgboost", "trees": 5},
        {"name": "lightgbm", "trees": 5},
        {"name": "mlp", "epochs": 2},
        forest(),
    ],
    ids=["xgboost", "lightgbm", "mlp", "pipeline"],
)
def test_the_file_builds_the_model_that_is_attacked(model, table, tmp_path):
    subject = subject_of(parse_model(model), table)
    fix = replace(EVERYTHING, filter=subject.can_filter)
    (attacked,) = attackable(fix, subject).train([Overlay(table, 0)], Worker(fast=False))
    file = runpy.run_path(written(source_of(fix, subject), tmp_path))
    shipped, train = file["build"](), part(table, table.train)
    if subject.model.name != "mlp":
        prepare(shipped, seed=0, threads=1, gpu=False)  # the seeds that the run had
    if "fit" in file:
        file["fit"](shipped, *train, *part(table, table.validation))
    else:
        shipped.fit(*train)
    scores = attacked.predict(table.x[table.test]).scores
    assert np.ptp(scores[:, 1]) > 0.01
    np.testing.assert_allclose(shipped.predict_proba(part(table, table.test)[0]), scores, atol=1e-5)


@pytest.mark.parametrize("model", ["xgboost", forest()], ids=["xgboost", "pipeline"])
def test_the_file_of_a_booster_or_a_pipeline_needs_nothing_of_ours(model, table):
    source = source_of(EVERYTHING, subject_of(parse_model(model), table))
    imported = set(re.findall(r"^ *(?:from|import) (\w+)", source.text, re.MULTILINE))
    assert imported - sys.stdlib_module_names <= {"numpy", "pandas", "sklearn", "xgboost"}
    assert not re.search(rb"tabdoor|cloudpickle|torch", source.original or b"")
    assert len(source.text.splitlines()) < 230  # with every step at once


def test_a_cached_function_of_the_users_needs_nothing_of_ours(table, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import functools\n"
        "from sklearn.dummy import DummyClassifier\n"
        "from sklearn.pipeline import make_pipeline\n"
        "from sklearn.preprocessing import FunctionTransformer\n"
        "@functools.lru_cache(maxsize=7)\n"
        "def names(): return ['age']\n"
        "def pick(x): return x[names()]\n"
        "def build(): return make_pipeline(FunctionTransformer(pick), DummyClassifier())\n"
    )
    subject = subject_of(parse_model(f"{tmp_path / 'mine.py'}:build"), table)
    source = source_of(Fix(clip=True), subject)
    assert b"tabdoor_ray" not in source.original
    pick = runpy.run_path(written(source, tmp_path))["build"]()[1].func
    assert pick.__globals__["names"].cache_parameters()["maxsize"] == 7


def test_steps_leave_no_value_with_few_rows():
    x = pd.DataFrame(
        {"n": [*range(97), np.nan, 500, 500], "c": ["a"] * 60 + ["b"] * 38 + [None, "z"]}
    )
    odd = pd.DataFrame({"n": [-1e9, 1e9, np.nan], "c": ["new", "z", "b"]})
    binned = Bin(["n"], 0.2).fit(x)
    assert binned.transform(x).n.value_counts(dropna=False).min() >= 20
    assert set(binned.transform(odd).n) <= set(binned.transform(x).n)
    assert Clip(["n"], 0.02).fit(x).transform(odd).n[:2].tolist() == [2, 96]
    assert Merge(["c"], 0.1).fit(x).transform(odd).c.tolist() == ["a", "a", "b"]
    assert Drop(["c"]).fit(x).transform(odd).c.tolist() == ["a"] * 3


def test_a_level_is_known_however_a_file_was_read():
    x = pd.DataFrame({"job": [" cook", "clerk", "pilot"], "owner": [1.0, 0.0, np.nan]})
    encoded = Encode({"job": ["clerk", "cook"], "owner": [False, True]}).fit_transform(x)
    np.testing.assert_array_equal(encoded, [[1, 1], [0, 0], [np.nan, np.nan]])


def test_boosters_are_found_inside_a_pipeline_and_never_loosened():
    def settings(**own):
        inner = make_pipeline(CalibratedClassifierCV(XGBClassifier(**own)))
        return estimator_settings(inner, 4000, leaves=1, regularise=1)

    path = "calibratedclassifiercv__estimator__"
    assert settings() == {f"{path}min_child_weight": 10, f"{path}max_depth": 3}
    assert settings(min_child_weight=99, max_depth=2) == {}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        *(kind() for _, kind in all_estimators("classifier") if kind.__name__ in RECOGNISED),
        LogisticRegression(C=4),
    ],
    ids=repr,
)
def test_each_recognised_estimator_takes_its_fixes(model):
    x = np.random.default_rng(0).normal(size=(200, 3))
    weaker, stronger = (estimator_settings(model, len(x), level, level) for level in (1, 2))
    assert weaker and stronger and weaker != stronger
    fitted = clone(model).set_params(**stronger).fit(x, x[:, 0] > 0)
    assert fitted.predict(x).shape == (len(x),)


def test_only_fixes_that_suit_the_model_are_tried(table):
    names = [fix.name for fix in suitable(subject_of(parse_model("mlp"), table), table, "age", [])]
    assert {"clip", "bins 2%", "merge 2%", "drop age", "regularise"} < set(names)
    assert not any("leaves" in name or "filter" in name for name in names)
