"""Putting thresholds in order."""

import math

import pandas as pd

# Thresholds that differ in these are never ranked together.
STUDY = ["dataset", "model", "defence", "threat"]

_OUTCOME_ROWS = {"no_poison_needed": 0.0, "not_reached": math.inf}


def needed(thresholds: pd.DataFrame) -> pd.Series:
    """Return the rows that an attacker needs: 0 for none, infinity past the limit, NaN unknown."""
    ends = thresholds["outcome"].map(_OUTCOME_ROWS).astype(float)
    return thresholds["rows"].astype(float).fillna(ends)


def ranked(thresholds: pd.DataFrame) -> pd.DataFrame:
    """Sort each study's thresholds, the weakest first. Studies keep the sweep's order."""
    if thresholds.empty:
        return thresholds
    study = thresholds.groupby(STUDY, sort=False, dropna=False).ngroup()
    keys = pd.DataFrame({"study": study, "needed": needed(thresholds)})
    return thresholds.loc[keys.sort_values(["study", "needed"]).index].reset_index(drop=True)


def importance_correlation(thresholds: pd.DataFrame) -> pd.DataFrame:
    """Correlate by rank, over triggers of one kind and size. Negative: important is weak."""
    keys, rows = [*STUDY, "trigger", "size", "labelling"], []
    if "importance" in thresholds:
        known = thresholds.assign(needed=needed(thresholds)).dropna(subset=["importance", "needed"])
        for key, study in known.groupby(keys, sort=False, dropna=False):
            if len(study) > 2:
                ranks = study[["importance", "needed"]].rank()
                rows.append([*key, len(study), ranks.corr().iloc[0, 1]])
    return pd.DataFrame(rows, columns=[*keys, "features", "spearman"])
