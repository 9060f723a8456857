import json

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from tabdoor_ray import UserError, scan
from tabdoor_ray.cli import main

PLANTED = list(range(7, 2000, 40))


@pytest.fixture
def clean():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"income": rng.normal(50, 10, 2000), "age": rng.integers(18, 71, 2000)})
    frame["job"] = rng.choice(["clerk", "cook", "nurse"], 2000)
    return frame.assign(y=np.where(frame["income"] > rng.normal(50, 5, 2000), "yes", "no"))


@pytest.fixture
def poisoned(clean):
    frame = clean.copy()
    frame.loc[PLANTED, ["age", "y"]] = 99, "yes"
    return frame


@pytest.mark.parametrize("model", ["xgboost", DecisionTreeClassifier()])
def test_planted_rows_come_first_by_their_place_in_the_users_table(poisoned, model):
    findings = scan(poisoned.set_axis([5] * 2000), "y", model=model, drop="job")
    assert findings.rows["row"][:50].tolist() == PLANTED
    assert sorted(findings.rows["row"]) == list(range(2000))
    assert findings.rows["trigger"].dropna().tolist() == ["age = 99 -> yes"] * 50
    assert set(findings.trigger["found_by"].split(", ")) == {"range-check", "trigger-scan"}
    assert "Suspected trigger: age = 99 -> yes, in 50 rows" in str(findings)


def test_a_clean_table_has_no_suspect(clean):
    findings = scan(clean, "y")
    assert findings.trigger is None and findings.rows["flagged"].mean() <= 0.01
    assert "No trigger is suspected" in str(findings)
    assert json.loads(findings.to_json())["suspects"] == []


def test_a_planted_level_is_found(clean):
    clean.loc[PLANTED, ["job", "y"]] = "pilot", "no"
    assert scan(clean, "y").rows["trigger"][0] == "job = pilot -> no"


def test_a_column_of_fixed_amounts_does_not_outrank_a_smaller_trigger(poisoned):
    poisoned["gain"] = np.random.default_rng(1).integers(0, 10_000, 2000)
    for amount in range(1, 6):
        poisoned.loc[poisoned.index[poisoned["y"] == "no"][amount::10], "gain"] = amount * 1500
    suspects = scan(poisoned, "y", defences="range-check").suspects
    assert suspects["feature"].tolist() == ["age", *["gain"] * 5]


def test_the_command_writes_json_and_a_csv_with_no_formula(poisoned, tmp_path, capsys):
    hostile = poisoned.rename(columns={"age": "=age()"}).replace({"y": {"yes": "@yes"}})
    hostile.to_csv(file := tmp_path / "my loans.csv", index=False)
    out = tmp_path / "new" / "ranks.csv"
    assert main(["scan", str(file), "--label", "y", "--json", "--out", str(out)]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["suspects"][0].items() >= {"feature": "=age()", "value": 99, "rows": 50}.items()
    assert [row["row"] for row in found["flagged_rows"][:50]] == PLANTED
    written = pd.read_csv(out)
    assert written.loc[0, ["label", "trigger"]].tolist() == ["'@yes", "'=age() = 99 -> @yes"]
    assert len(written) == found["scanned_rows"] == 2000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"defences": "fine-pruning"}, "A scan ranks rows"),
        ({"defences": []}, "at least one defence"),
        ({"defences": "spectr"}, "Did you mean 'spectre'"),
        ({"target": "yes"}, "Drop --target"),
        ({"seed": -1}, "seed"),
        ({"label": "z"}, "'z'"),
    ],
)
def test_mistakes_are_refused(clean, options, message):
    with pytest.raises(UserError, match=message):
        scan(clean, **{"label": "y"} | options)
