"""Time loading and reporting made-up sweeps: python -m benchmarks.report

Each is timed as the whole command `tabdoor report` in a new process, and as `export()` alone.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tabdoor_ray import load
from tests.results.made_up import many, write

SWEEPS = {
    "10 features": (1, 10),
    "200 features": (1, 200),
    "667 features": (1, 667),
    "67 models x 10 features": (67, 10),
}


def main() -> None:
    print(f"{'sweep':24}{'runs':>8}{'command':>10}{'export':>10}{'report':>10}")
    for name, (models, features) in SWEEPS.items():
        with tempfile.TemporaryDirectory() as folder:
            thresholds = [each for k in range(models) for each in many(features, model=f"m{k}")]
            runs = len(write(Path(folder), thresholds).runs)
            start = time.perf_counter()
            command = [sys.executable, "-m", "tabdoor_ray", "report", folder]
            subprocess.run(command, check=True, capture_output=True)
            middle = time.perf_counter()
            size = load(folder).export().stat().st_size
            seconds = f"{middle - start:8.2f} s{time.perf_counter() - middle:8.2f} s"
            print(f"{name:24}{runs:8,}{seconds}{size / 1e6:7.2f} MB")


if __name__ == "__main__":
    main()
