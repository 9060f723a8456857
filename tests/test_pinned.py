"""The runs and thresholds of a few small sweeps must not change unless `METHOD` does.

After raising it, write the new pins with `PIN=1 pytest tests/test_pinned.py`.
"""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier

import tabdoor_ray
from tests.sweeping import in_process
from tests.text.tiny_texts import QUICK, reviews, save_model

PINS = Path(__file__).with_name("fixtures") / "pinned.json"
NAMES = ["model", "defence", "feature", "trigger", "labelling"]
EXACT = {
    "runs": [*NAMES, "rows", "rows_total", "seed", "status"],
    "thresholds": [*NAMES, "outcome", "rows", "rows_low", "rows_high", "decision", "runs"],
}
ROUNDED = ["asr", "cda", "auc"]  # processors differ in the last bits, which may tip a test row
TOLERANCE = 0.02
AS_IN_THE_PAPER = {"attacker": "paper", "pack_size": 3, "quiet": True}


def loans():
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "income": generator.normal(50, 10, 1500).round(2),
            "age": generator.integers(18, 70, 1500),
            "job": generator.choice(["clerk", "cook", "pilot"], 1500, p=[0.6, 0.38, 0.02]),
        }
    )
    frame["y"] = np.where(frame["income"] + generator.normal(0, 3, 1500) > 50, "approve", "deny")
    return {"source": frame, "label": "y", "target": "approve"}


def trees(_):
    encode = make_column_transformer((OrdinalEncoder(), ["job"]), remainder="passthrough")
    tree = make_pipeline(encode, DecisionTreeClassifier(min_samples_leaf=3))
    models = [{"name": "xgboost", "trees": 10}, tree]
    triggers = [{"features": ["age", "job"]}, {"features": "age", "labelling": "clean"}]
    return {"datasets": loans(), "models": models, "triggers": triggers}


def defended(_):
    sweep = {"datasets": loans(), "models": {"name": "xgboost", "trees": 10}}
    return sweep | {"triggers": {"features": "age"}, "defences": ["range-check", "trigger-scan"]}


def networks(_):
    attention = {"name": "ft-transformer", "epochs": 2, "vary": {"training": ["plain", "tal"]}}
    sweep = {"datasets": loans(), "models": [{"name": "mlp", "epochs": 4}, attention]}
    return sweep | {"triggers": {"features": "age"}, "grid": {"rows": [60], "repeats": 2}}


def texts(folder):
    frame = reviews(600)
    frame["review"] += [f" {number}" for number in range(len(frame))]
    model = QUICK | {"pretrained": save_model("bert", folder / "bert"), "epochs": 2}
    return {
        "datasets": {"source": frame, "text": "review", "target": "good"},
        "models": model | {"vary": {"training": ["plain", "tal"]}},
        "triggers": ["badnets", {"attack": "ep", "steps": 20}],
        "grid": {"rows": [40], "repeats": 1},
    }


def pins_of(results):
    frames = {"runs": results.runs, "thresholds": results.thresholds}
    frames = {name: frame.sort_values(EXACT[name]) for name, frame in frames.items()}
    pins = {name: frame[EXACT[name]].to_csv(index=False) for name, frame in frames.items()}
    return pins | {name: frames["runs"][name].round(3).tolist() for name in ROUNDED}


@pytest.mark.parametrize("sweep", [trees, defended, networks, texts], ids=lambda f: f.__name__)
def test_results_change_only_with_the_method(sweep, tmp_path):
    with in_process():
        results = tabdoor_ray.run(sweep(tmp_path), out=tmp_path / "out", **AS_IN_THE_PAPER)
    found = {"method": results.sweep["method"], **pins_of(results)}
    pins = json.loads(PINS.read_text())
    if (
        os.environ.get("PIN")
        and found["method"] > pins.get(sweep.__name__, {"method": 0})["method"]
    ):
        pins[sweep.__name__] = found
        PINS.write_text(json.dumps(pins, indent=1) + "\n")
    for name, pinned in pins[sweep.__name__].items():
        assert found[name] == (pytest.approx(pinned, abs=TOLERANCE) if name in ROUNDED else pinned)
