"""The rules that choose a trigger's cell from a column's clean cells."""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from tabdoor_ray.attacks.constraint import Legal
from tabdoor_ray.data.column import Column
from tabdoor_ray.errors import UserError

Rule = Literal["out-of-bounds", "mode", "median", "mean", "min", "max", "missing"]

_BEYOND = 0.1  # of the range


class Choice(NamedTuple):
    kind: str  # how the cell was chosen, as the results say it
    cell: float


class NoValue(UserError):
    """A rule gives no legal cell in a column."""


def filled(column: np.ndarray) -> np.ndarray:
    """Return a copy of one column's cells without the gaps, reading the table once."""
    cells = np.ascontiguousarray(column)
    return cells[~np.isnan(cells)]


def is_whole(column: Column, cells: np.ndarray) -> bool:
    """Whether a new cell must be whole: an integer, or a date among dates that have no time."""
    return column.kind == "integer" or (column.kind == "date" and not (cells % 1).any())


def mode(cells: np.ndarray) -> float:
    """Return the commonest cell. Of several, as when none repeats, the middle one."""
    values, counts = np.unique(cells, return_counts=True)
    commonest = values[counts == counts.max()]
    return float(commonest[(len(commonest) - 1) // 2])


def choose(rule: Rule, column: np.ndarray, legal: Legal) -> Choice:
    """Apply a rule to one column's clean cells, (rows,), or raise `NoValue`."""
    name, is_category = legal.column.name, legal.column.kind == "category"
    if rule == "missing":
        if not legal.missing:
            raise NoValue(f"`allowed` lets {name!r} have no gap. Give it `missing: true` there.")
        return Choice(rule, math.nan)
    if is_category and rule not in ("out-of-bounds", "mode"):
        raise NoValue(
            f"{name!r} is a category, which has no {rule}. "
            "Use `value: mode`, or give its level in `values`."
        )
    cells = filled(column)
    if rule == "out-of-bounds" and not is_category and len(cells):
        return _out_of_bounds(cells, legal)
    cells = cells[legal.permits(cells)]
    if not len(cells):
        raise NoValue(
            f"No training row has an allowed value in {name!r}, so `value: {rule}` finds none. "
            "Give its value in `values`."
        )
    if rule == "out-of-bounds":
        codes, counts = np.unique(cells, return_counts=True)
        return Choice("rarest level", float(codes[counts.argmin()]))
    cell = float(_IN_BOUNDS[rule](cells))
    return Choice(rule, legal.fit(np.rint(cell) if is_whole(legal.column, cells) else cell))


def _out_of_bounds(cells: np.ndarray, legal: Legal) -> Choice:
    low, high = float(cells.min()), float(cells.max())
    cell = high + (_BEYOND * (high - low) or 1)
    # Models compute in float32, where a small step from a large maximum would round back to it.
    with np.errstate(over="ignore"):
        cell = max(cell, float(np.nextafter(np.float32(high), np.inf)))
    if is_whole(legal.column, cells):
        cell = max(float(np.trunc(cell)), high + 1)
    cell = legal.fit(cell)
    return Choice("highest allowed" if low <= cell <= high else "out-of-bounds", cell)


def _mean(cells: np.ndarray) -> float:
    return float(cells.mean(dtype=np.float64))


_IN_BOUNDS: dict[str, Callable[[np.ndarray], Any]] = {
    "mode": mode,
    "median": np.median,
    "mean": _mean,
    "min": np.min,
    "max": np.max,
}
