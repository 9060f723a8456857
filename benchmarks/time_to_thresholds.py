"""The time to a study's thresholds, beside a Tune grid over the stock libraries.

    python benchmarks/time_to_thresholds.py [--table NAME]... [--model NAME]...
    python benchmarks/time_to_thresholds.py --sweep sweeps/covtype-thresholds.yaml --sharing 8

Ours is the whole `tabdoor run` command, in a fresh process, with an empty cache. The grid has
9 rates x 5 seeds for each feature, on reused actors on all cores. It too starts in a fresh
process. It is stopped after a random sample of its runs, and the rest count at its warm pace.
Both sides have the paper's attacker.

With --earlier, the default audit is timed instead, beside that of another checkout.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from tune_grid import grid

import tabdoor_ray
from tabdoor_ray.sweep.file import read_sweep_file, with_data

ROOT = Path(__file__).resolve().parents[1]
PLUGINS = {  # a user's LightGBM: with the library's defaults, and with 40 small trees
    "pipeline": f"{ROOT}/benchmarks/real_tables.py:stock_lightgbm",
    "small-pipeline": f"{ROOT}/benchmarks/real_tables.py:lightgbm",
}
MODELS = "xgboost", *PLUGINS, "mlp", "deepfm"
TABLES = {  # rows, numbers, categories, and how many features are attacked
    "2k-rows": (2_000, 10, 0, 10),
    "2m-rows": (2_000_000, 10, 0, 4),
    "5-columns": (50_000, 5, 0, 5),
    "30-columns": (20_000, 30, 0, 30),
    "200-columns": (20_000, 200, 0, 10),
    "categorical": (30_000, 3, 17, 10),
}


def made_up(name: str, folder: Path) -> dict[str, Any]:
    """Write one of `TABLES`, and return its part of a sweep."""
    rows, numbers, categories, attacked = TABLES[name]
    width = numbers + categories
    x, y = make_classification(rows, width, n_informative=5, n_redundant=0, random_state=1)
    frame = pd.DataFrame(x.astype(np.float32)).add_prefix("x")
    for column in frame.columns[numbers:]:
        frame[column] = pd.cut(frame[column], 12, labels=list("abcdefghijkl"))
    frame.assign(y=y).to_parquet(path := folder / f"{name}.parquet")
    return {
        "datasets": {"name": name, "source": str(path), "label": "y", "target": 1},
        "triggers": {"features": list(frame.columns[:attacked])},
    }


def ours(sweep: dict[str, Any], folder: Path, checkout: Path = ROOT) -> dict[str, float]:
    (folder / "sweep.yaml").write_text(json.dumps(sweep))
    command = [sys.executable, "-m", "tabdoor_ray", "run", folder / "sweep.yaml", "--quiet"]
    empty = {name: str(folder / name) for name in ("TABDOOR_CACHE", "TORCHINDUCTOR_CACHE_DIR")}
    empty["PYTHONPATH"] = str(checkout)
    start = time.perf_counter()
    subprocess.check_output(
        [*command, "--out", folder / "out"], env=os.environ | empty, cwd=checkout
    )
    seconds = time.perf_counter() - start
    results = tabdoor_ray.load(folder / "out")
    thresholds = results.thresholds
    return {
        "features": len(thresholds),
        "found": (thresholds["outcome"] == "found").sum(),
        "trainings": results.runs["seed"].nunique(),
        "ours_s": seconds,
    }


def beside(sweep: dict[str, Any], checkout: Path) -> dict[str, float]:
    """Time a default audit here, and in an earlier checkout."""
    with tempfile.TemporaryDirectory() as now, tempfile.TemporaryDirectory() as then:
        own, earlier = ours(sweep, Path(now)), ours(sweep, Path(then), checkout)
    theirs = {"earlier_trainings": earlier["trainings"], "earlier_s": earlier["ours_s"]}
    return own | theirs | {"speed-up": earlier["ours_s"] / own["ours_s"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--table", action="append", choices=["syn10", *TABLES])
    parser.add_argument("--model", action="append", help=f"by default {', '.join(MODELS)}")
    parser.add_argument("--sweep", type=Path, help="a sweep file of one dataset and one model")
    parser.add_argument("--data", help="a local copy of that dataset")
    parser.add_argument("--sharing", type=int, default=0, help="the grid's trials on one GPU")
    parser.add_argument("--seconds", type=float, default=10, help="how long the grid is timed")
    parser.add_argument("--earlier", type=Path, help="a checkout of an earlier release")
    args = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as tables:
        if args.sweep:
            given = read_sweep_file(args.sweep)
            studies = {(given["name"], ""): with_data(given, args.data) if args.data else given}
        else:
            studies = {
                (name, model): table | {"models": PLUGINS.get(model, model)}
                for name in args.table or ["syn10"]
                for table in [made_up(name, Path(tables)) if name in TABLES else {"datasets": name}]
                for model in args.model or MODELS
            }
        for (name, model), sweep in studies.items():
            if args.earlier:
                rows.append({"table": name, "model": model} | beside(sweep, args.earlier.resolve()))
                print(rows[-1], file=sys.stderr)
                continue
            sweep = sweep | {"attacker": "paper"}
            fresh = ProcessPoolExecutor(max_tasks_per_child=1)
            with tempfile.TemporaryDirectory() as folder, fresh:
                row = {"table": name, "model": model} | ours(sweep, Path(folder))
                timing = args.sharing, args.seconds, Path(folder), time.time()
                row |= fresh.submit(grid, sweep, *timing).result()
            rows.append(row | {"speed-up": row["grid_s"] / row["ours_s"]})
            print(rows[-1], file=sys.stderr)
    print(pd.DataFrame(rows).round(1).to_string(index=False))


if __name__ == "__main__":
    main()
