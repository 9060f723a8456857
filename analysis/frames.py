"""Our runs and the Tabdoor authors', as frames with the same columns."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import tabdoor_ray

CURVE = ["dataset", "model", "feature", "labelling"]


def arguments(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("results", nargs="+", type=Path, help="results folders")
    parser.add_argument("--published", type=Path, help="the authors' runs of this study, as CSV")
    parser.add_argument("--figure", type=Path, help="where to save the figure")
    return parser.parse_args()


def ours(folders: list[Path]) -> pd.DataFrame:
    """Return the undefended runs. As in the paper, a clean-label rate is of the target class."""
    return pd.concat([_runs(tabdoor_ray.load(folder)) for folder in folders], ignore_index=True)


def _runs(results: tabdoor_ray.Results) -> pd.DataFrame:
    runs = results.runs.query("status == 'ok' and defence == 'none'")
    rates = runs["class_rate"].astype(float).fillna(runs["rate"])
    if grid := results.sweep["settings"]["grid"]:  # undo the rounding down to whole rows
        asked = [0, *grid["rates"], *grid["class_rates"]]
        rates = rates.map(lambda rate: min((r for r in asked if r >= rate), default=rate))
    return runs.assign(rate=rates)


def authors(path: Path | None, runs: pd.DataFrame) -> pd.DataFrame:
    """Return those of the authors' runs that lie on a curve of `runs`."""
    if path is None:
        return runs[:0]
    theirs = pd.read_csv(path).assign(
        model=lambda frame: frame["model"].str.replace("_", "-"),
        feature=lambda frame: frame["features"].str.replace("|", " + "),
        labelling=lambda frame: np.where(frame["experiment"] == "clean_label", "clean", "dirty"),
    )
    return theirs.merge(runs[CURVE].drop_duplicates())


def cells(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the mean ASR and CDA at each rate."""
    return runs.groupby([*CURVE, "rate"])[["asr", "cda"]].mean()
