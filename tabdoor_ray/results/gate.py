"""Holding thresholds against a bar, for continuous integration."""

from collections.abc import Sequence

from tabdoor_ray.errors import UserError
from tabdoor_ray.results.files import Record
from tabdoor_ray.results.ranking import bounds
from tabdoor_ray.results.study import Study
from tabdoor_ray.results.wording import counted, interval, printable

_UNFINISHED = "The sweep has not finished, so it vouches for nothing. Repeat the command to go on."


def failures(studies: Sequence[Study], complete: bool, bar: int) -> list[str]:
    """Return a line for each threshold that is not shown to take at least `bar` rows."""
    if not bar >= 1:
        raise UserError(f"The bar is a count of rows, at least 1, not {bar}.")
    lines = [
        printable(f"{study.title}, {study.name(threshold)}: {fault}")
        for study in studies
        for threshold in study.thresholds
        if (fault := _fault(threshold, bar))
    ]
    # A search over triggers has no threshold at all until its winner is known.
    return lines if complete and studies else [*lines, _UNFINISHED]


def _fault(threshold: Record, bar: int) -> str | None:
    outcome, ends = threshold["outcome"], bounds(threshold)
    if not threshold["settled"]:
        return "not settled yet."
    if not ends:
        return f"the model failed, so nothing is known: {threshold['cause'] or 'too few runs'}"
    if outcome == "no_poison_needed":
        return "no poison is needed."
    if ends[0] >= bar:
        return None
    if outcome == "found":
        rows = counted(threshold["rows"], "row")
        return f"{rows}, and the 90% interval ({interval(threshold)}) starts under {bar:,}."
    return (
        f"not reached within {counted(threshold['max_rows'], 'row')}, which vouches for only "
        f"{ends[0]:,}, not {bar:,}. Try more rows: raise --max-rate, or extend the grid."
    )
