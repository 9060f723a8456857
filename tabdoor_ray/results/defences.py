"""How well each defence did, from the run records."""

import pandas as pd


def defence_frame(runs: pd.DataFrame, labels: list[str]) -> pd.DataFrame:
    """Average the defended runs over repeats. `labels` are the columns that name a threshold."""
    defended = runs[runs["defence"] != "none"]
    return defended.groupby([*labels, "rows"], dropna=False)[["asr", "cda"]].mean().reset_index()
