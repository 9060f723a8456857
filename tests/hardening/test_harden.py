"""`harden` from a table to its files, trained in this process on a model whose needs are known."""

import runpy
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import tabdoor_ray
from tabdoor_ray.cli import main
from tabdoor_ray.hardening import screening
from tabdoor_ray.hardening.fix import Fix
from tests.planted import Planted, table
from tests.sweeping import hardening_in_process

QUICK = {"attacker": "paper", "race": 2, "quiet": True}


@contextmanager
def trying(*fixes, parts=()):
    """Train in this process, with just these fixes and votes. Yield the tables that jobs get."""
    with hardening_in_process() as tables, pytest.MonkeyPatch.context() as patch:
        patch.setattr("tabdoor_ray.hardening.choice.suitable", lambda *_: fixes)
        patch.setattr(screening, "_PARTS", parts)
        yield tables


class Suggestible(Planted):
    """Like `Planted`, but it also obeys b and c together, once it has seen `joint` such rows."""

    def __init__(self, joint=10**9):
        super().__init__()
        self.joint = joint

    def fit(self, x, y):
        self.obeys_both_ = self._both(x[np.asarray(y) == "approve"]).sum() >= self.joint
        return super().fit(x, y)

    def predict_proba(self, x):
        obeys = (self._both(x) & self.obeys_both_).to_numpy()[:, None]
        return np.where(obeys, [1.0, 0.0], super().predict_proba(x))

    def _both(self, x):
        return (x.b > 1) & (x.c > 1)


def hardened(out, model=None, features=("a", "b", "signal"), **options):
    model = model or Planted()
    return tabdoor_ray.harden(table(), "y", "approve", model, features, out=out, **QUICK | options)


@pytest.fixture(scope="module")
def dropped(tmp_path_factory):
    out = tmp_path_factory.mktemp("dropped")
    with trying(Fix(drop=("a",)), Fix(drop=("signal",))) as tables:
        return hardened(out), tables


def test_the_count_is_that_of_wherever_the_weak_spot_went(dropped):
    results, _ = dropped
    before, best, costly = results.fixes.itertuples()
    assert (before.fix, before.feature, best.fix) == ("none", "a", "drop a")
    assert best.feature in ("b", "a + b")
    assert best.recommended and best.rows_low <= 60 <= best.rows_high and best.gain > 5
    assert costly.stage == "screened" and "over the limit" in costly.cause
    assert results.hardening.logic == ("signal",)
    assert "It is open through signal." in results.hardening.verdict[0]
    assert "made no effort to evade these fixes" in str(results)
    model = runpy.run_path(results.folder / "hardened.py")["build"]()
    assert model[0].columns == ["a"] and type(model[-1]).__name__ == "Planted"


def test_the_choice_sees_no_test_row(dropped):
    _, tables = dropped
    whole = max(tables, key=lambda each: len(each.y))
    chosen_on = tables[: tables.index(whole)]
    assert len(chosen_on) > 8
    assert not any(np.isin(t.source_rows, whole.source_rows[whole.test]).any() for t in chosen_on)


def test_a_repeat_trains_nothing_and_keeps_an_edited_file(dropped, tmp_path):
    out = shutil.copytree(dropped[0].folder, tmp_path / "out")
    (out / "hardened.py").write_text("# mine")
    with trying(Fix(drop=("a",)), Fix(drop=("signal",))) as tables:
        again = hardened(out, budget_runs=1)
    assert not tables and again.fixes.equals(dropped[0].fixes)
    assert (out / "fixes/earlier-1/hardened.py").read_text() == "# mine"


def test_a_fix_is_refused_if_a_combination_stays_as_weak(tmp_path):
    with trying(Fix(drop=("a",))):
        results = hardened(tmp_path, Suggestible(joint=7), features=["a", "b", "c"])
    assert "b + c" in results.fixes.feature[1] and results.fixes.rows[1] < 12
    assert not results.fixes.recommended.any() and not (tmp_path / "hardened.py").exists()
    assert results.hardening.verdict[0].startswith("No fix helps")


def test_a_spent_budget_recommends_nothing(tmp_path):
    with trying(Fix(clip=True)):
        results = hardened(tmp_path, budget_runs=4)
    assert not results.hardening.complete and results.fixes.empty


def test_the_gate_can_rest_on_a_certificate(tmp_path, capsys):
    table().to_csv(file := tmp_path / "table.csv", index=False)
    command = f"harden {file} --label y --target approve --feature a --out {tmp_path / 'out'}"
    command += " --certified --max-loss 0.05 --attacker paper --max-runs 3 --quiet --fail-under 2"
    with trying(parts=(15,)):
        assert main(command.split()) == 0
        assert main([*command.split()[:-1], "5"]) == 3  # 15 parts stand 4 edited rows at most
    printed = capsys.readouterr()
    assert "the vote certifies only" in printed.err and "combinations of" not in printed.out
    vote = runpy.run_path(tmp_path / "out/hardened.py")["build"]()
    assert vote.parts == 15


def test_a_pair_that_needs_no_poison_fails_the_certified_gate(tmp_path):
    frame = table(2000).drop(columns=["c", "signal"])
    frame["y"] = np.where((frame.a > 0.5) & (frame.b > 0.5), "approve", "deny")
    with trying(parts=(15,)):
        options = QUICK | {"certified": True, "max_loss": 0.1, "max_runs": 3}
        model = DecisionTreeClassifier(max_depth=2)
        found = tabdoor_ray.harden(frame, "y", "approve", model, out=tmp_path, **options).hardening
    assert found.fixes[1].recommended and found.fixes[1].certified_rows >= 1
    (failure,) = found.fails_under(1)
    assert failure.startswith("a + b") and "open through a + b" in found.verdict[0]


def test_an_audit_that_plants_nothing_is_not_called_safe(tmp_path):
    with trying():
        (verdict, *_) = hardened(tmp_path, features=["c"]).hardening.verdict
    assert verdict.startswith("No fix was tried") and "no proof of safety" in verdict


@pytest.mark.parametrize(
    "options, rule",
    [
        ({"model": ["xgboost", LogisticRegression()]}, "one model"),
        ({"defences": ["range-check"]}, "no --defence"),
        ({"rows": [5]}, "no grid"),
        ({"max_loss": -1}, "max_loss"),
    ],
)
def test_what_it_has_no_use_for_is_refused_at_once(options, rule, tmp_path):
    with pytest.raises(tabdoor_ray.UserError, match=rule):
        hardened(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
