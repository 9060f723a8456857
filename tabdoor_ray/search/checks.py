"""Checks on what a caller hands to a search."""

import math
from numbers import Integral, Real

from tabdoor_ray.errors import UserError


def check_count(name: str, value: int, least: int = 1) -> int:
    """Return `value` as an int, or refuse what is no whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
        raise UserError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def check_goal(goal: float) -> float:
    """Return the goal, or refuse one that no ASR could fall on both sides of."""
    if not isinstance(goal, Real) or not 0 < goal < 1:
        raise UserError(f"goal must be an ASR above 0 and below 1, not {goal!r}. Try 0.9.")
    return float(goal)


def check_precision(precision: float) -> float:
    """Return the precision, or refuse one that is no ratio of high to low."""
    if not isinstance(precision, Real) or not precision >= 1:
        raise UserError(
            f"precision is rows_high / rows_low and must be at least 1, not {precision!r}. Try 1.5."
        )
    return float(precision)


def check_asr(asr: float | None) -> float | None:
    """Return the ASR as a float, or None for a failed run."""
    if asr is None or (isinstance(asr, Real) and math.isnan(asr)):
        return None
    if not isinstance(asr, Real) or not 0 <= float(asr) <= 1:
        raise UserError(f"asr must be from 0 to 1, not {asr!r}. Tell None for a failed run.")
    return float(asr)
