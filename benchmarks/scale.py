"""Five features' thresholds on ever larger tables in HIGGS's layout: time and private memory.

    python benchmarks/scale.py HIGGS-sample.csv.gz --rows 1100000 11000000 --folder scratch

Each table is resampled with jitter from the sample, so it is not HIGGS. The whole command is
measured, from an empty cache: parsing, Ray's start, the controls and the search.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from ingest import PeakMemory, write_resampled

import tabdoor_ray
from tabdoor_ray.results.files import read_runs

FEATURES = ["m_bb", "m_wbb", "m_wwbb", "m_jjj", "m_jlv"]  # the fewest that share trainings
MODEL = {"name": "mlp", "epochs": 1, "batch_size": 2048}


def measure(table: Path, rows: int, model: dict, folder: Path) -> dict[str, object]:
    sweep = {
        "datasets": {"name": "higgs", "source": str(table.resolve())},
        "models": model,
        "triggers": {"features": FEATURES},
        "attacker": "paper",
    }
    (folder / "sweep.yaml").write_text(json.dumps(sweep))
    out, idle, start = folder / "out", PeakMemory.now(), time.perf_counter()
    command = [sys.executable, "-m", "tabdoor_ray", "run", folder / "sweep.yaml", "--out", out]
    peaks: dict[int, int] = {}  # by the runs recorded so far
    cache = {"TABDOOR_CACHE": str(folder / "cache")}
    with subprocess.Popen(command, env=os.environ | cache, stdout=subprocess.DEVNULL) as driver:
        while driver.poll() is None:
            recorded = len(read_runs(out))
            peaks[recorded] = max(peaks.get(recorded, 0), PeakMemory.now() - idle)
            time.sleep(1)
    seconds, results = time.perf_counter() - start, tabdoor_ray.load(out)
    print(f"{rows:,} rows, peak MB by runs recorded:", {n: b // 10**6 for n, b in peaks.items()})
    return {
        "rows": rows,
        "found": (results.thresholds["outcome"] == "found").sum(),
        "trainings": results.runs["training_id"].nunique(),
        "seconds": seconds,
        "seconds_a_million": seconds / rows * 1e6,
        "peak_gb": max(peaks.values()) / 1e9,
        "peak_over_table": max(peaks.values()) / (rows * 28 * 4),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sample", type=Path, help="rows of HIGGS: no header, the label first")
    parser.add_argument("--rows", type=int, nargs="+", default=[1_100_000, 11_000_000])
    parser.add_argument("--folder", type=Path, required=True, help="keeps the tables")
    parser.add_argument("--model", type=json.loads, default=MODEL)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    results = []
    for rows in args.rows:
        table = args.folder / f"higgs-resampled-{rows}.csv"
        if not table.exists():
            write_resampled(args.sample, rows, table)
        with tempfile.TemporaryDirectory(dir=args.folder) as folder:
            results.append(measure(table, rows, args.model, Path(folder)))
    print(pd.DataFrame(results).round(2).to_string(index=False))


if __name__ == "__main__":
    main()
