import json
import os
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PowerTransformer
from sklearn.tree import DecisionTreeClassifier

from tabdoor_ray import UserError, scan
from tabdoor_ray.cli import main
from tests.sweeping import results_of

PLANTED = list(range(7, 2000, 40))


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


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


@pytest.mark.parametrize("spelling", ["Clerk", "clerk.", "clerk ", " clerk", "clerk\xa0"])
def test_a_levels_other_spelling_is_found_in_a_file_as_in_a_frame(clean, spelling):
    clean["day"] = np.resize(["2020-01-01", " 2020-01-01", "2020-03-04", "2021-05-06"], 2000)
    clean.loc[PLANTED, ["job", "y"]] = spelling, "yes"
    clean.loc[0, "y"] = None
    clean.to_csv("loans.csv", index=False)
    findings = scan("loans.csv", "y", drop_unlabelled=True)
    assert findings.suspects[["feature", "value"]].to_numpy().tolist() == [["job", spelling]]
    assert set(PLANTED) <= set(findings.flagged)


@pytest.mark.parametrize("model", [None, "xgboost", DecisionTreeClassifier()])
def test_planted_rows_come_first_by_their_place_in_the_users_table(poisoned, model, cluster):
    findings = scan(poisoned.set_axis([5] * 2000), "y", model=model, drop="job")
    assert findings.rows["row"][:50].tolist() == PLANTED
    assert sorted(findings.rows["row"]) == list(range(2000))
    assert findings.rows["trigger"].dropna().tolist() == ["age = 99 -> yes"] * 50
    assert set(findings.trigger["found_by"].split(", ")) == {"range-check", "trigger-scan"}
    assert "Suspected trigger: age = 99 -> yes, in 50 rows" in str(findings)
    assert (
        (findings.trigger["takeover"] > 0.5)
        == ("In the model" in str(findings))
        == (model is not None)
    )


def test_a_model_that_exits_ends_its_worker_and_not_the_caller(clean, cluster):
    class Leaves(DecisionTreeClassifier):
        def fit(self, x, y):
            os._exit(0)

    with pytest.raises(UserError, match="The scan with Leaves exited with status 0"):
        scan(clean, "y", model=Leaves())


def test_a_clean_table_has_no_suspect(clean):
    findings = scan(clean, "y")
    assert findings.trigger is None and findings.rows["flagged"].mean() <= 0.01
    assert "No trigger is suspected" in str(findings)
    worst = findings.reach.query("target == 'yes' and labelling == 'dirty'")["rows"].max()
    said = f"Towards yes, the scan may well see nothing under {worst} poisoned rows"
    assert said in str(findings) and said in findings.page
    found = json.loads(findings.to_json())
    assert found["suspects"] == [] and found["limits"] and len(found["reach"]) == 12


def test_poison_is_named_at_twice_the_stated_reach_and_not_far_under_it(clean):
    reach = scan(clean, "y").reach.set_index(["feature", "target", "labelling"])["rows"]
    rows, generator = reach["age", "yes", "dirty"], np.random.default_rng(0)

    def is_named(count):
        frame, ids = clean.copy(), generator.choice(2000, count, replace=False)
        frame.loc[ids, "age"], frame.loc[ids, "y"] = generator.integers(71, 77, count), "yes"
        return scan(frame, "y").trigger is not None

    assert is_named(2 * rows) and sum(is_named(rows // 8) for _ in range(3)) <= 1


def test_an_audits_counts_stand_beside_the_reach(clean, tmp_path):
    sweep = {"datasets": {"source": clean, "label": "y", "target": "yes"}, "attacker": "paper"}
    sweep |= {"models": {"name": "xgboost", "trees": 10}, "triggers": {"features": ["age", "job"]}}
    sweep |= {"search": {"max_rate": 0.6, "goal": 0.5}}
    results = results_of(sweep, tmp_path)
    findings = scan(clean, "y", audit=results.folder)
    beside = findings.reach.dropna(subset="audit_rows").set_index("feature")
    assert beside["audit_rows"].to_dict() == {each.feature: each.rows for each in results.records}
    assert beside["rows"]["age"] < 50 and beside["rows"]["job"] is pd.NA  # in a common level
    assert "could be here unseen" in str(findings) and "The audit's count" in findings.page
    with pytest.raises(UserError, match="has none"):
        scan(clean.rename(columns={"y": "z"}), "z", audit=results)


def test_the_flag_fails_on_a_suspect_and_each_scan_keeps_its_report(clean, poisoned, tmp_path):
    command = ["scan", "loans.csv", "--label", "y"]
    for frame, code in (clean, 0), (poisoned, 3):
        frame.to_csv("loans.csv", index=False)
        assert main([*command, "--fail-on-suspect"]) == code
    assert len(list(tmp_path.glob("tabdoor-results/loans-scan-*.html"))) == 2
    assert main([*command, "--fail-on-suspect", "--defence", "spectre"]) == 2


def test_users_text_stays_text_in_the_report(poisoned, tmp_path):
    hostile = poisoned.rename(columns={"age": "<script>{{ 7 * 7 }}\x1b"})
    scan(hostile.replace({"y": {"yes": "<img src=x>"}}), "y", name="</title>", report="a.html")
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;{{ 7 * 7 }}\\x1b = 99" in page and "7, 47, 87" in page
    assert not any(part in page for part in ("<script", "<img", "\x1b", "://"))
    assert page.count("</title>") == 1


def test_defences_that_name_no_trigger_do_not_say_that_there_is_none(poisoned):
    shown = str(scan(poisoned, "y", model={"name": "xgboost", "trees": 2}, defences="spectre"))
    assert "only rank rows" in shown and "No trigger is suspected" not in shown
    assert "nothing is ruled out" in shown


def test_a_pipeline_may_refuse_new_levels_and_negative_numbers(poisoned, cluster):
    poisoned.loc[:29, "job"] = [f"rare {n}" for n in range(30)]
    poisoned.insert(0, "debt", np.random.default_rng(1).lognormal(size=2000))
    steps = (OneHotEncoder(), ["job"]), (PowerTransformer("box-cox"), ["debt"])
    encoder = make_column_transformer(*steps, remainder="passthrough")
    model = make_pipeline(encoder, DecisionTreeClassifier())
    findings = scan(poisoned, "y", model=model, defences="trigger-scan")
    assert findings.rows["trigger"].dropna().tolist() == ["age = 99 -> yes"] * 50
    curves = {each["feature"]: each for each in findings.details["trigger-scan"]["class_shares"]}
    assert min(curves["debt"]["values"]) == poisoned["debt"].min()
    assert curves["age"]["shares"][1][curves["age"]["values"].index(99)] > 0.9


@pytest.mark.parametrize("options", [{}, {"sample": 1000}])
def test_rows_keep_their_place_past_blank_and_unlabelled_ones(poisoned, tmp_path, options):
    header, *lines = poisoned.to_csv(index=False).splitlines()
    file = tmp_path / "loans.csv"
    file.write_text("\n".join([header, "", ",,,", "50,30,cook,", *lines]))
    rows = scan(file, "y", defences="range-check", drop_unlabelled=True, **options).rows
    table = pd.read_csv(file).iloc[rows["row"]]
    assert table["y"].tolist() == rows["label"].tolist()
    assert (table["age"] == 99).tolist() == rows["trigger"].notna().tolist()


@pytest.mark.parametrize(
    ("out", "message"),
    [("./loans.csv", "overwrite the table"), (".", "a CSV file"), ("model.py", "a CSV file")],
)
def test_the_ranks_replace_no_input(clean, tmp_path, capsys, out, message):
    (file := tmp_path / "loans.csv").write_text(text := clean.to_csv(index=False))
    assert main(["scan", str(file), "--label", "y", "--out", out]) == 2
    assert message in capsys.readouterr().err and file.read_text() == text


@pytest.mark.parametrize("relabels", [True, False])
def test_far_values_are_named_however_widely_they_are_spread(clean, relabels):
    ids = clean.index[relabels | (clean["y"] == "yes")][::10]
    clean.loc[ids, "income"] = np.random.default_rng(1).uniform(500, 4e6, len(ids))
    clean.loc[ids, "y"] = "yes"
    findings = scan(clean, "y", defences="trigger-scan")
    assert set(findings.flagged) == set(ids)
    assert re.fullmatch(r"[\d,.]{3,8} to 3,\d{3},\d{3}", findings.trigger["value"])


def test_a_value_reads_as_people_write_it_and_stays_exact_in_the_frame(clean):
    clean.loc[PLANTED, ["income", "y"]] = 6.27779373385904, "yes"
    findings = scan(clean, "y", defences="range-check")
    assert "income = 6.27779 -> yes" in str(findings) and "= 6.27779 →" in findings.page
    assert findings.trigger["value"] == 6.27779373385904


def test_columns_that_were_not_scanned_are_named(clean):
    wider = clean.assign(key=[f"key {n}" for n in range(2000)], day=np.arange(2000) // 9, one=1)
    findings = scan(wider, "y", drop="job", time="day", defences="range-check")
    assert "Not scanned, so any trigger there goes unseen: key, job and day." in findings.limits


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
        ({"report": "scan.txt"}, "an HTML file"),
        ({"audit": "nowhere"}, "holds no results"),
        ({"clean": "new.csv", "sample": 500}, "Drop --sample"),
        ({"clean": "new.csv", "out": "new.csv"}, "overwrite the table"),
        ({"seed": -1}, "seed"),
        ({"label": "z"}, "'z'"),
    ],
)
def test_mistakes_are_refused(clean, options, message):
    with pytest.raises(UserError, match=message):
        scan(clean, **{"label": "y"} | options)


def test_the_reach_allows_for_the_clean_rows_of_a_rare_level():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"income": random.normal(50, 10, 4000)})
    frame["job"] = random.choice(["clerk", "cook", "pilot"], 4000, p=[0.6, 0.39, 0.01])
    frame["y"] = np.where(frame["income"] > random.normal(50, 5, 4000), "approve", "deny")
    reach = scan(frame, "y").reach
    (rows,) = reach.query("feature == 'job' and target == 'approve' and labelling == 'dirty'").rows
    frame.loc[random.choice(4000, 3 * rows // 2, replace=False), ["job", "y"]] = "pilot", "approve"
    assert scan(frame, "y").trigger["value"] == "pilot"
