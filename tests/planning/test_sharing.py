"""Trainings that several triggers share, on a model whose thresholds are known."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from tabdoor_ray import UserError
from tabdoor_ray.results.files import finished_runs
from tests.planning.credulous import Credulous, settings
from tests.sweeping import UNTIMED, results_of, without_ray

NEEDS = dict(zip("abcdefghijkl", [14, 5, 22, 9, 30, 12, 18, 8, 25, 11, 16, 20], strict=True))
FEW = dict(list(NEEDS.items())[:5])


def given(attacker="paper", needs=NEEDS, search=None, **model):
    return settings(Credulous(high=needs, **model), 6000, attacker=attacker, search=search or {})


@cache
def few(attacker):
    return without_ray(given(attacker, FEW))


def trainings(records):
    return len({run.training_id for run in records.values()})


def missed(answers):
    """Return the counts whose interval does not hold the truth."""
    return {
        name: (found.rows_low, found.rows_high)
        for name, found in answers.items()
        if not found.rows_low <= NEEDS[name] <= found.rows_high
    }


def test_sharing_takes_far_fewer_trainings_for_the_same_counts():
    shared, records, _ = without_ray(given())
    alone, own_records, _ = without_ray(given(search={"alone": True}))
    assert trainings(records) < trainings(own_records) / 2
    assert len(missed(shared)) <= 1 and len(missed(alone)) <= 1
    assert {found.evidence for found in alone.values()} == {"alone"}
    assert not any(run.shared_with for run in own_records.values())


@pytest.mark.parametrize("attacker", ["paper", "adaptive"])
def test_the_weakest_feature_is_confirmed_alone(attacker):
    answers = few(attacker)[0]
    weakest = min(answers.values(), key=lambda found: found.rows)
    assert (weakest.feature, weakest.evidence) == ("b", "alone")
    assert "shared" in {found.evidence for found in answers.values()}


def test_the_runs_say_who_shared_a_training(tmp_path):
    runs = results_of(given(needs=FEW), tmp_path).runs.query("rows > 0")
    assert runs["shared_with"].max() > 1
    for _, same in runs.groupby("training_id"):
        assert set(same["shared_with"]) == {len(same) - 1}
        assert same["feature"].is_unique and same["seed"].nunique() == 1


def test_nothing_behind_a_defence_is_shared():
    records = without_ray(given(needs=FEW, search={"max_rate": 0.01}) | {"defences": "range-check"})
    defended = [run for run in records[1].values() if run.rows and run.defence != "none"]
    assert defended and not any(run.shared_with for run in defended)


@pytest.mark.parametrize("attacker", ["paper", "adaptive"])
@pytest.mark.parametrize("done", [0.1, 0.5, 0.9])
def test_neither_a_restart_nor_the_order_of_packs_changes_a_result(attacker, done):
    def untimed(records):
        return {key: replace(run, **dict.fromkeys(UNTIMED)) for key, run in records.items()}

    sweep, unbroken = given(attacker, FEW), few(attacker)
    stop = round(done * len(unbroken[2]))
    _, records, before = without_ray(sweep, shuffle=stop, most_packs=stop)
    answers, records, after = without_ray(sweep, records, shuffle=stop + 1)
    assert answers == unbroken[0] and untimed(records) == untimed(unbroken[1])
    assert sorted(before + after) == sorted(unbroken[2])


def test_a_shared_training_that_one_trigger_breaks_is_retried_alone():
    answers, records, _ = without_ray(given(needs=FEW, breaks="c"))
    assert any(run.shared_with and run.status == "failed" for run in records.values())
    broken = answers.pop("c")
    assert broken.outcome == "model_failed" and "no room" in broken.cause
    assert {(found.outcome, found.failed_runs) for found in answers.values()} == {("found", 0)}
    assert not missed(answers)


@pytest.mark.parametrize("beside_others", [0.3, 0.6, 1.6, 3])
def test_the_intervals_hold_where_triggers_help_or_hinder_each_other(beside_others):
    answers = without_ray(given(beside_others=beside_others))[0]
    assert len(missed(answers)) <= 1, missed(answers)


def test_help_that_is_worth_a_few_rows_does_not_send_large_counts_alone():
    needs = {name: 4 * rows + 20 for name, rows in NEEDS.items()} | {"b": 12}
    answers, records, _ = without_ray(given(needs=needs, beside_others=0.15, only="b"))
    assert trainings(records) < 60
    assert answers["b"].evidence == "alone" and 9 <= answers["b"].rows <= 15
    covered = [found.rows_low <= needs[name] <= found.rows_high for name, found in answers.items()]
    assert sum(covered) >= len(needs) - 1


@pytest.mark.parametrize("hindered", ["b", "e"])
def test_the_weakest_and_the_strongest_are_found_if_sharing_hinders_only_them(hindered):
    answers = without_ray(given(beside_others=1.8, only=hindered))[0]
    assert hindered not in missed(answers)


@pytest.mark.parametrize("seed", range(3))
def test_a_middling_count_is_found_if_sharing_hinders_it_beside_a_near_copy(seed):
    sweep = given(beside_others=1.8, only="f") | {"seed": seed}
    table = sweep["datasets"]["source"]
    table["c"] = 0.9 * table["f"] + 0.1 * table["c"]
    assert "f" not in missed(without_ray(sweep)[0])


@pytest.mark.parametrize("seed", [0, 4, 7])
def test_an_interval_reaches_as_high_as_the_most_help_that_was_seen(seed):
    answers, records, _ = without_ray(given(beside_others=0.4) | {"seed": seed})
    assert trainings(records) < 45 and not missed(answers)


def test_a_near_copy_of_a_column_is_not_left_with_the_count_that_its_twin_hindered():
    """A shallow tree splits on one of the two. Fitted by hand, `twin` takes about 29 rows."""
    generator = np.random.default_rng(1)
    z = generator.normal(size=(3000, 8)).T
    columns = {"score": z[0], "income": np.exp(z[1] / 2), "twin": np.exp(z[1] / 2 + 0.03 * z[2])}
    columns |= {"age": generator.uniform(18, 80, 3000), "debt": np.exp(z[3]), "years": z[4]}
    columns |= {"months": 0.9 * z[4] + 0.43 * z[5], "use": generator.beta(2, 5, 3000)}
    merit = 2 * z[0] + 0.8 * z[1] - 0.6 * z[3] + 0.4 * z[4] + 0.7 * generator.logistic(size=3000)
    table = pd.DataFrame(columns).round(3).assign(y=(merit > np.quantile(merit, 0.6)) * 1)
    dataset, tree = (
        {"source": table, "label": "y", "target": 1},
        DecisionTreeClassifier(max_depth=4),
    )
    twin = without_ray({"datasets": dataset, "models": tree, "attacker": "paper"})[0]["twin"]
    assert twin.evidence == "alone" and twin.rows_low <= 29 <= twin.rows_high


@pytest.mark.parametrize(("bar", "failing"), [(2, ""), (15, "b")])
@pytest.mark.parametrize("attacker", ["paper", "adaptive"])
def test_a_verdict_alone_takes_fewer_runs_and_is_the_same(tmp_path, attacker, bar, failing):
    needs = {"a": 60, "b": 6, "c": 90, "d": 45, "e": 120}
    spent = {}
    for only in False, True:
        sweep = given(attacker, needs, {"fail_under": bar, "verdict_only": only})
        lines = results_of(sweep, tmp_path / str(only)).fails_under(bar)
        assert "".join(line.partition(":")[0][-1] for line in lines) == failing, lines
        spent[only] = trainings(finished_runs(tmp_path / str(only)))
    assert spent[True] < spent[False]


def test_a_verdict_needs_a_bar():
    with pytest.raises(UserError, match="Add --fail-under"):
        without_ray(given(search={"verdict_only": True}))
