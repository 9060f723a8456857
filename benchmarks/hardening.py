"""What `harden` gains on real tables, and what its vote certifies. It trains in this process.

    python -m benchmarks.hardening run DATA_FOLDER RESULTS.jsonl xgboost adult [credit ...]
    python -m benchmarks.hardening show RESULTS.jsonl

A model is `xgboost`, `mlp`, or `vote` for the certificate. Each table adds one line to the file.
"""

import argparse
import json
import tempfile
import time
from dataclasses import asdict
from pathlib import Path
from statistics import median

from sklearn.datasets import load_breast_cancer

from benchmarks.in_process import train
from benchmarks.real_tables import CREDIT, MODELS, nsl_kdd
from tabdoor_ray.cluster.connection import Cluster
from tabdoor_ray.driver.progress import Progress
from tabdoor_ray.hardening.course import hardened
from tabdoor_ray.hardening.options import HardenOptions
from tabdoor_ray.hardening.workshop import Workshop
from tabdoor_ray.models.model import Worker
from tabdoor_ray.planning.plan import Plan
from tabdoor_ray.sweep.datasets import load
from tabdoor_ray.sweep.sweep import Sweep

TABLES = {
    "adult": ("adult.data.gz", {"label": 14, "target": ">50K"}),
    "credit": ("credit-default.csv.gz", {**CREDIT, "target": 0}),
    "telco": ("telco-churn.csv.gz", {"label": "Churn", "target": "No"}),
    "higgs": ("HIGGS-51k.csv.gz", {"label": 0, "target": 1}),
    "bank-additional": ("bank-additional.csv.gz", {"label": "y", "target": "yes"}),
    "bank": ("bank.csv", {"label": "y", "target": "yes"}),
    "nsl-kdd": ("nsl-kdd.csv.gz", {"label": 41, "target": "normal"}),
    "cancer": (None, {"label": "target", "target": 1}),
}
HELD_OUT = "bank", "nsl-kdd", "cancer"  # nothing was tuned on these


class InProcess(Workshop):
    """A workshop with no Ray, which remembers its audit."""

    def _start(self):
        """There is no cluster to start."""

    def _on_a_worker(self, title, job, table):
        return job(Worker(), table)

    def _run(self, sweep, folder):
        plan, records, began = Plan(sweep, lambda: None, lambda _: None), {}, time.process_time()
        while waiting := [question for question in plan.questions if question.wanted]:
            for question in waiting:
                train(question.arm, {run.id: run for run in question.wanted}.values(), records)
                question.advance(records)
        trainings = len({run.training_id for run in records.values()})
        self.say(f"{folder.name}: {trainings} trainings, {time.process_time() - began:.0f} s")
        found = [record for each in plan.thresholds for record in each.records()]
        if sweep is self.sweep:
            self.audited = [each for each in found if not each.is_candidate]
        return found


def source(folder, name):
    file, _ = TABLES[name]
    if name == "cancer":
        return load_breast_cancer(as_frame=True).frame
    return nsl_kdd(folder) if name == "nsl-kdd" else next(folder.rglob(file))


def measure(folder, model, name, sample):
    began, is_vote = time.process_time(), model == "vote"
    dataset = {"source": source(folder, name), **TABLES[name][1], "sample": sample}
    settings = {"datasets": dataset, "models": MODELS["xgboost" if is_vote else model]}
    sweep = Sweep.parse(settings | ({"access": "add"} if is_vote else {}))
    options = HardenOptions(certified=True, max_loss=0.02) if is_vote else HardenOptions()
    with Cluster() as cluster:  # it starts only to parse a large file
        table = load(sweep.datasets[0].item, sweep.seed, cluster.start)
    with tempfile.TemporaryDirectory() as out, Progress() as progress:
        workshop = InProcess(sweep, Path(out), None, progress)
        hardening = hardened(workshop, table, options).hardening
    counts = [each.rows for each in workshop.audited if each.feature not in hardening.tipped]
    return asdict(hardening) | {
        "table": name,
        "model": model,
        "rows": len(table.y),
        "plausible": min(filter(None, counts), default=None),
        "seconds": round(time.process_time() - began),
    }


def show(file):
    lines = {(r["model"], r["table"]): r for r in map(json.loads, file.read_text().splitlines())}
    for model in "xgboost", "mlp", "vote":
        found = [lines[model, name] for name in TABLES if (model, name) in lines]
        print(f"\n{model}")
        gains = [(show_vote if model == "vote" else show_fix)(each) for each in found]
        if gains and model != "vote":
            print("Median gain: {:.1f}, and {:.1f}".format(*map(median, zip(*gains, strict=True))))


def show_fix(found):
    """Print a table's row. Return its gain, and that over the audit's plausible count alone."""
    before, *others = found["fixes"]
    best = next((each for each in others if each["recommended"]), before)
    rows = best["rows_low"] if best["rows"] is None else best["rows"]
    single = rows if best["single_rows"] is None else best["single_rows"]
    gains = (best["gain"], single / found["plausible"]) if best is not before else (1, 1)
    row(
        found,
        best["fix"],
        f"{before['rows']} → {rows}",
        f"{gains[0]:.1f}",
        f"{found['plausible']} → {single if best is not before else found['plausible']}",
        f"{best['auc_loss']:.3f}",
        found["seconds"],
    )
    return gains


def show_vote(found):
    added = [each["added"] for each in found["certificates"] if each["size"] == 1]
    vote = next((each for each in found["fixes"] if each["certified_rows"] is not None), None)
    if vote:
        row(found, vote["fix"], vote["certified_rows"], median(added), f"{vote['auc_loss']:.3f}")
    else:
        row(found, "none within the loss", "", "", "")


def row(found, *cells):
    name = found["table"] + " *" * (found["table"] in HELD_OUT)
    print("|", " | ".join(map(str, (name, f"{found['rows']:,}", *cells))), "|")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser("run")
    run.add_argument("folder", type=Path)
    run.add_argument("file", type=Path)
    run.add_argument("model", choices=["xgboost", "mlp", "vote"])
    run.add_argument("tables", nargs="+", choices=TABLES)
    run.add_argument("--sample", type=int, default=10_000)
    commands.add_parser("show").add_argument("file", type=Path)
    given = parser.parse_args()
    for name in getattr(given, "tables", ()):
        found = measure(given.folder, given.model, name, given.sample)
        with given.file.open("a") as file:
            print(json.dumps(found), file=file)
    show(given.file)


if __name__ == "__main__":
    main()
