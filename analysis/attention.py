"""The TAL slides' attention table, from a sweep whose models set `concentration: true`.

python analysis/attention.py tabdoor-results/sst2-tal-tiny

A cell is the share of attention that one token gets: its mean and deviation over all pairs of a
test row and a head, or over the top 1% of those pairs.
"""

import argparse

import pandas as pd

import tabdoor_ray

TOKENS = {"clean": "clean rows", "trigger": "trigger", "other": "beside the trigger"}
HEADS = {"all": "all heads", "top": "top 1%"}


def concentration(runs: pd.DataFrame, goal: float) -> pd.DataFrame:
    """Poisoned runs under an ASR of `goal` are left out."""
    if "attention_trigger_all" not in runs:
        raise SystemExit("No run recorded its attention. Set `concentration: true` on the model.")
    runs = runs.dropna(subset="attention_trigger_all")
    runs = runs[(runs["rows"] == 0) | (runs["asr"] >= goal)]
    runs = runs.assign(
        model=runs["model"].str.replace(r"\(training=[\w-]+\)$", "", regex=True),
        trained=runs["training"].where(runs["rows"] > 0, "clean"),
    ).drop_duplicates("run_id")
    groups = runs.groupby(["dataset", "model", "trigger", "feature", "labelling", "trained"])

    def cells(column: str) -> pd.Series:
        mean, deviation = (groups[name].mean() for name in (column, f"{column}_sd"))
        return mean.combine(deviation, "{:.3f} ± {:.3f}".format)

    columns = {
        (HEADS[heads], TOKENS[tokens]): cells(f"attention_{tokens}_{heads}")
        for heads in HEADS
        for tokens in TOKENS
    }
    return pd.DataFrame({("", "runs"): groups.size()} | columns)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results")
    parser.add_argument("--goal", type=float, default=0.0, help="leave out runs of a lower ASR")
    given = parser.parse_args()
    print(concentration(tabdoor_ray.load(given.results).runs, given.goal).to_string())
