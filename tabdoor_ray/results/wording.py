"""Results in words, the same wherever they are shown."""

from collections.abc import Iterator

import pandas as pd

from tabdoor_ray.results.files import Record

UPPER_BOUND = (
    "Poisoned rows are drawn at random, so a threshold is an upper bound on what an attacker "
    "needs, never a proof of safety."
)


def number(value: object, style: str) -> str:
    if value is None:
        return ""
    return format(value, style) if isinstance(value, float) else str(value)


def study_title(study: pd.DataFrame) -> str:
    first = study.iloc[0]
    defended = f", defended by {first['defence']}" if first["defence"] != "none" else ""
    threat = f", attacker with {first['threat']}" if first["threat"] != "data only" else ""
    accuracy = study["clean_cda"].mean()
    clean = "" if pd.isna(accuracy) else f"clean accuracy {accuracy:.3f}, "
    return (
        f"{first['dataset']}, {first['model']}{defended}{threat}: poisoned rows for ASR >= "
        f"{first['goal']:g} ({clean}{first['decision']})"
    )


def verdict(threshold: Record) -> str:
    """Return the count, or the outcome that stands for one, with its marks."""
    outcome = threshold["outcome"]
    said = f"{threshold['rows']:,}" if outcome == "found" else (outcome or "").replace("_", " ")
    marks = ["noticeable"] * bool(threshold["noticeable"]) + ["partial"] * (
        not threshold["settled"]
    )
    return f"{said} ({', '.join(marks)})".strip() if marks else said


def interval(threshold: Record) -> str:
    low, high, limit = (threshold[name] for name in ("rows_low", "rows_high", "max_rows"))
    if threshold["outcome"] == "not_reached":
        return f"not within {limit:,}"
    return "" if high is None else f"{low:,} to {high:,}" + "+" * (high == limit)


def caveats(sweep: Record, thresholds: pd.DataFrame) -> Iterator[str]:
    if not sweep["complete"]:
        yield "Partial results: the sweep has not finished. Repeat the command to go on."
    if thresholds.empty:
        return
    if thresholds["noticeable"].any():
        yield "Noticeable: the attack costs more than 2 points of accuracy or balanced accuracy."
    for (model, cause), _ in thresholds.groupby(["model", "cause"], sort=False):
        yield f"{model}: {cause}"
    yield UPPER_BOUND
