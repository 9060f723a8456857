import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tabdoor_ray import api, load
from tabdoor_ray.cli import COMMANDS, main
from tabdoor_ray.results import files
from tests.planted import table
from tests.results.made_up import threshold, write
from tests.sweeping import PLUGIN, in_process, trained

AUDIT = ["audit", "loans.csv", "--label", "y", "--target", "approve", "--attacker", "paper"]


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


@in_process()
def test_json_the_gate_and_a_comparison(capsys):
    audit = [*AUDIT, "--model", PLUGIN, "--feature", "b"]  # b takes 60 rows
    assert exit_code(*audit, "--out", "old", "--fail-under", "30", "--json") == 0
    (found,) = json.loads(capsys.readouterr().out)["thresholds"]
    assert found["rows_low"] <= 60 <= found["rows_high"]

    assert exit_code("report", "old", "--fail-under", "100") == 3
    printed, said = capsys.readouterr()
    assert "90% interval" in printed and "Fails under 100 rows" in said

    assert exit_code("compare", "old", "old", "--json") == 0
    assert [row["ratio"] for row in json.loads(capsys.readouterr().out)] == [1]


@in_process()
def test_repeating_an_audit_mends_it_and_another_table_replaces_nothing(tmp_path):
    log, out = tmp_path / "fits.log", Path("tabdoor-results", "table")
    model = {"name": PLUGIN, "log": str(log)}

    def audit(seed, features="a", **options):
        options |= {"rows": [9], "repeats": 1, "quiet": True, "attacker": "paper"}
        return api.audit(table(seed=seed), "y", "approve", model, list(features), **options)

    first = audit(0)
    (out / files.THRESHOLDS).write_text("")
    (out / files.SWEEP).write_text("")
    assert audit(0).to_json() == first.to_json() == audit(0).to_json()
    assert audit(0, budget_runs=5).complete
    assert len(trained(log)) == 1 and not (out / "earlier").exists()

    assert audit(1).sweep["datasets"] != first.sweep["datasets"]
    assert load(out / "earlier" / "1").thresholds.equals(first.thresholds)
    assert audit(0, "ab").complete and len(trained(log)) == 3


def test_a_plan_of_an_audit_counts_its_runs_and_writes_nothing(cluster, capsys):
    assert exit_code(*AUDIT, "--feature", "a", "--rows", "5", "--plan", "--json") == 0
    assert [row["max_runs"] for row in json.loads(capsys.readouterr().out)] == [6]
    assert not Path("tabdoor-results").exists()


@pytest.mark.parametrize("outcome", ["model_failed", "defence_failed"])
def test_a_model_or_defence_with_no_answer_at_all_exits_with_4(outcome, capsys):
    def failed(feature, outcome, **labels):
        facts = {"outcome": outcome, "cause": "it ran\nout of ink."}
        return threshold(feature, "model_failed", facts=facts, **labels)

    write(Path("some"), [threshold("a", (8, 10, 12)), failed("b", outcome)])
    assert exit_code("report", "some") == 0
    other = [failed("a", "model_failed", model="other"), failed("b", outcome, model="other")]
    write(Path("all"), [threshold("a", (8, 10, 12)), *other])
    assert exit_code("report", "all") == 4
    said = capsys.readouterr().err.splitlines()
    assert said[-1] == "tabdoor: No answer for loans, other: it ran out of ink."
    assert exit_code("report", "all", "--fail-under", "5") == 3


@pytest.mark.parametrize(
    ("number", "codes"), [(errno.EROFS, [0, 3]), (errno.EACCES, [0, 3]), (errno.ENOSPC, [2, 2])]
)
def test_a_read_only_folder_is_shown_and_gated(number, codes, monkeypatch, capsys):
    write(Path("kept"), [threshold("a", (8, 10, 12))])

    def refuse(path, **_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(Path, "unlink", refuse)  # the first step of writing a file
    assert [exit_code("report", "kept", "--fail-under", bar) for bar in ("5", "50")] == codes
    printed, said = capsys.readouterr()
    assert ("8 to 12" in printed) == (codes[0] == 0) and "The report is" not in said


HANGS_UP = """
import os, signal, sys, time
from tabdoor_ray.cli import COMMANDS, main

def command():
    try:
        os.killpg(0, signal.SIGHUP)
        time.sleep(float(sys.argv[2]))
    finally:
        os.killpg(0, signal.SIGHUP)
        print("tidied")
    return 0

signal.signal(signal.SIGHUP, getattr(signal, sys.argv[1]))
COMMANDS["schema"] = command
sys.exit(main(["schema"]))
"""


@pytest.mark.parametrize(("words", "code"), [(["SIG_DFL", "60"], 130), (["SIG_IGN", "0.2"], 0)])
def test_a_hang_up_interrupts_once_and_not_under_nohup(words, code):
    command = [sys.executable, "-c", HANGS_UP, *words]
    done = subprocess.run(command, capture_output=True, text=True, start_new_session=True)
    assert (done.returncode, done.stdout) == (code, "tidied\n")


def test_an_exit_from_within_is_no_success(monkeypatch, capsys):
    monkeypatch.setitem(COMMANDS, "schema", lambda: sys.exit(0))
    assert exit_code("schema") == 1 and "exit(0)" in capsys.readouterr().err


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


def test_a_command_that_loaded_torchs_compiler_leaves_in_silence():
    script = "import tabdoor_ray.cli as cli, torch._dynamo; cli._spare_the_collector()"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).stderr == b""


def test_a_budget_that_ends_before_any_answer_is_no_success(cluster, capsys):
    assert exit_code(*AUDIT, "--feature", "b", "--budget-runs", "1") == 4
    assert "No answer for any trigger yet" in capsys.readouterr().err


def test_a_reader_that_leaves_gets_no_traceback():
    stored = shutil.copytree(Path(__file__).parents[1] / "fixtures" / "format-1", "stored")
    command = [sys.executable, "-m", "tabdoor_ray", "report", stored, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as report:
        report.stdout.close()
        assert (report.stderr.read(), report.wait()) == (b"", 141)


@in_process()
def test_a_bar_in_a_sweep_file_decides_the_exit_code():
    table = {"source": "loans.csv", "label": "y", "target": "approve"}
    sweep = {"datasets": table, "models": PLUGIN, "triggers": {"features": "b"}}  # b takes 60 rows
    for bar, code in (20, 0), (100, 3):
        given = sweep | {"attacker": "paper", "search": {"fail_under": bar}}
        Path("sweep.yaml").write_text(json.dumps(given))
        assert exit_code("run", "sweep.yaml", "--out", "out") == exit_code("report", "out") == code
