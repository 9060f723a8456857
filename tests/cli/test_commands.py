import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tabdoor_ray import api
from tabdoor_ray.cli import main
from tests.engine.planted import table
from tests.engine.sweeping import PLUGIN

AUDIT = ["audit", "loans.csv", "--label", "y", "--target", "approve"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table().to_csv("loans.csv", index=False)
    table(10).to_csv("few.csv", index=False)


def exit_code(*words):
    try:
        return main(words)
    except SystemExit as end:
        return end.code


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["audit", "lones.csv", "--label", "y", "--target", "approve"], "lones.csv"),
        (["audit", "few.csv", "--label", "y", "--target", "approve"], "at least 20"),
        (["audit", "loans.csv", "--label", "why", "--target", "approve"], "signal, y"),
        (["audit", "loans.csv", "--label", "y", "--target", "aprove"], "approve, deny"),
        ([*AUDIT, "--feature", "singal"], "Did you mean 'signal'?"),
        ([*AUDIT, "--model", "xgbost"], "Did you mean 'xgboost'?"),
        ([*AUDIT, "--model", "absent.py:model"], "absent.py"),
        ([*AUDIT, "--defence", "rangecheck"], "Did you mean 'range-check'?"),
        ([*AUDIT, "--rates", "0.0001"], "smallest usable rate is 0.00157"),
        ([*AUDIT, "--goal", "90"], "less than 1"),
        ([*AUDIT, "--gpus", "1"], "has 2 CPUs and 0 GPUs"),
        ([*AUDIT, "--cpus", "8"], "asks for 8 CPUs"),
        ([*AUDIT, "--fail-under", "0"], "at least 1"),
        ([*AUDIT, "--modle", "mlp"], "--modle"),
        (["run", "absent.yaml"], "Cannot read the sweep file absent.yaml"),
        (["report", "."], "holds no results"),
        (["scan", "loans.csv", "--label", "why"], "signal, y"),
    ],
)
def test_bad_input_gets_one_line_and_trains_nothing(words, said, cluster, capsys, tmp_path):
    assert exit_code(*words) == 2
    printed, (line,) = (text.splitlines() for text in capsys.readouterr())
    assert not printed and line.startswith("tabdoor: ") and said in line
    assert not list(tmp_path.glob("tabdoor-results/*/runs.jsonl"))


def test_files_that_differ_after_a_dot_get_their_own_folders(monkeypatch):
    monkeypatch.setattr(api, "run_sweep", lambda sweep, folder, *_: folder.name)
    files = "loans.2023.csv", "loans.2024.csv.gz"
    assert [api.audit(file) for file in files] == ["loans-2023", "loans-2024"]


def test_json_the_gate_and_a_comparison(cluster, capsys):
    audit = [*AUDIT, "--model", PLUGIN, "--feature", "b"]  # b takes 60 rows
    assert exit_code(*audit, "--out", "old", "--fail-under", "30", "--json") == 0
    (found,) = json.loads(capsys.readouterr().out)["thresholds"]
    assert found["rows_low"] <= 60 <= found["rows_high"]

    assert exit_code("report", "old", "--fail-under", "100") == 3
    printed, said = capsys.readouterr()
    assert "90% interval" in printed and "Fails under 100 rows" in said

    assert exit_code("compare", "old", "old", "--json") == 0
    assert [row["ratio"] for row in json.loads(capsys.readouterr().out)] == [1]


@pytest.mark.parametrize(
    ("code", "heavy"),
    [
        ("from tabdoor_ray.cli import parser; parser().format_help()", "numpy pandas ray torch"),
        ("import tabdoor_ray; tabdoor_ray.load", "ray torch"),
    ],
)
def test_light_calls_import_no_heavy_library(code, heavy):
    script = f"{code}; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not set(heavy.split()) & set(loaded)


def test_a_reader_that_leaves_gets_no_traceback():
    stored = shutil.copytree(Path(__file__).parents[1] / "fixtures" / "format-1", "stored")
    command = [sys.executable, "-m", "tabdoor_ray", "report", stored, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as report:
        report.stdout.close()
        assert (report.stderr.read(), report.wait()) == (b"", 141)
