"""Searching some thresholds again, alone and on fresh seeds.

The lowest of many noisy counts is too low, and triggers that share a training help each other.
"""

from collections.abc import Mapping, Sequence
from statistics import median
from typing import Any

from tabdoor_ray.planning.interference import (
    Correction,
    Pair,
    correction,
    is_disturbed,
    seems_hindered,
)
from tabdoor_ray.planning.steps import Request, Steps, together
from tabdoor_ray.planning.threshold import Threshold
from tabdoor_ray.search import Estimate
from tabdoor_ray.search.curves import NEAR_MARGIN, margin
from tabdoor_ray.search.threshold import NEAR_THE_BAR

# The fewest runs that confirm a count that is about known, and enough: the weakest, and others.
_RUNS, _RUNS_TO_COMPARE = (6, 9), (4, 4)
_FURTHER_RUNS = 4, 6  # of a comparison that raises an alarm
_SPOT_CHECKS = 4
_CLEARLY_BETTER = 1.5  # a margin
_VAGUE = 3  # times, from one end of an interval to the other


def confirm_the_weakest(thresholds: Sequence[Threshold]) -> Steps[None]:
    """Confirm the lowest count, and then any that takes its place."""
    confirmed: list[Threshold] = []
    while (
        len(thresholds) > 1 and (weakest := _found(thresholds)[:1]) and weakest[0] not in confirmed
    ):
        confirmed += weakest
        yield from weakest[0].confirm(_RUNS)


def confirm_shared(thresholds: Sequence[Threshold]) -> Steps[Correction | None]:
    """Confirm enough counts to correct the rest for sharing, or all where that disturbs too much.

    The weakest is the answer. It, the next weakest and the strongest are where it would show most
    if triggers hindered each other. Return the correction, unless sharing cannot be trusted.
    """
    options = thresholds[0].conditions.options
    shared = {each: each.estimate for each in thresholds if each.measurement}
    confirmed: list[Threshold] = []
    pairs: dict[Threshold, Pair] = {}
    gave_up = False

    def lessons() -> list[Pair]:
        """Return what the confirmations say of the counts that are still shared."""
        left = filter(None, (shared[each].rows for each in shared if _is_shared(each)))
        least = min(left, default=0)
        return [pair.beside(least) for pair in pairs.values()]

    def search_alone(runs: Mapping[Threshold, tuple[int, int]]) -> Steps[None]:
        compared = [each for each in runs if _is_shared(each) or each in pairs]
        yield from together(each.confirm(runs[each]) for each in runs)
        pairs.update({t: Pair.of(shared[t], t.estimate, t.max_rows) for t in compared})

    def confirm(some: Sequence[Threshold], compared: Sequence[Threshold] = ()) -> Steps[None]:
        nonlocal gave_up
        before = {each: each.measurement for each in compared}
        runs = dict.fromkeys(compared, _RUNS_TO_COMPARE) | dict.fromkeys(some, _RUNS)
        yield from search_alone(runs := {t: runs[t] for t in runs if t not in confirmed})
        if is_disturbed(lessons()) or seems_hindered(lessons()):  # too dear to rest on a few runs
            yield from search_alone(dict.fromkeys(compared, _FURTHER_RUNS))
        for each in runs:
            if each in before and _only_agrees(each.estimate, shared[each]):
                each.measurement = before[each]
            else:
                confirmed.append(each)
        for each in filter(_is_shared, shared):
            assert each.measurement
            each.measurement.correct(*correction(lessons()), each.max_rows)
        if gave_up := gave_up or is_disturbed(lessons()):
            rest = [each for each in shared if each not in confirmed and _is_shared(each)]
            confirmed.extend(rest)
            yield from together(each.confirm() for each in rest)

    if not options.verdict_only:
        found = _found(thresholds)
        others = [each for each in found[1:] if _is_shared(each)]
        # A search that outlasts the others ends alone, and would understate what sharing does.
        strongest = sorted(others, key=_shared_part)[-1:]
        next_weakest = [each for each in others if each not in strongest][:_SPOT_CHECKS]
        bounds = {each: (each.estimate.rows_low or 1) - 1 for each in next_weakest}
        steps: list[Steps[Any]] = [_spot_check(bounds), confirm(found[:1], strongest)]
        doubted, _ = yield from together(steps)
        more = [t for t in _found(thresholds) if seems_hindered(lessons()) and _is_shared(t)]
        yield from confirm(doubted, more[:2])
        while (weakest := _found(thresholds)[:1]) and weakest[0] not in confirmed:
            yield from confirm(weakest)
    unreached = [each for each in shared if each.estimate.outcome == "not_reached"]
    limits = {each: each.max_rows for each in unreached if not _missed_alone(each)}
    yield from confirm((yield from _spot_check(limits)))
    if bar := options.fail_under:
        near = [each for each in shared if _is_shared(each) and is_near(each.estimate, bar)]
        yield from confirm(near)
        passing = [each for each in shared if (each.estimate.rows_low or 0) >= bar]
        yield from confirm((yield from _spot_check(dict.fromkeys(passing, bar - 1))))
    return None if gave_up else correction(lessons())


def _spot_check(counts: Mapping[Threshold, int]) -> Steps[list[Threshold]]:
    """Train shared thresholds once alone, at counts that should fail. Return any in doubt."""
    asked = {
        each: each.request(each.tactic, "confirm", False, rows)
        for each, rows in counts.items()
        if rows and _is_shared(each)
    }
    yield list(asked.values())
    return [each for each, its in asked.items() if _raises_doubt(each, its)]


def _raises_doubt(threshold: Threshold, check: Request) -> bool:
    """Whether a run alone hit, or came near where shared runs with more rows fell far short."""
    goal, count = threshold.conditions.options.goal, threshold.estimate.rows or threshold.max_rows
    shared = [
        each.asr
        for each in threshold.requests
        if each.tactic.id == check.tactic.id and check.rows <= each.rows <= count
        if each.asr is not None and each.record and each.record.shared_with
    ]
    own = margin(check.asr or 0, goal)
    return own >= 0 or own > max(
        margin(median(shared or [1]), goal) + _CLEARLY_BETTER, -NEAR_MARGIN
    )


def _only_agrees(alone: Estimate, shared: Estimate) -> bool:
    """Whether a few runs alone say less than the shared ones, and nothing against them."""
    if not (alone.rows and alone.rows_low and alone.rows_high):
        return False
    return alone.rows >= (shared.rows_low or 1) and alone.rows_high > _VAGUE * alone.rows_low


def _missed_alone(threshold: Threshold) -> bool:
    at_the_limit = (each for each in threshold.requests if each.rows == threshold.max_rows)
    return any(each.record and not each.record.shared_with for each in at_the_limit)


def _found(thresholds: Sequence[Threshold]) -> list[Threshold]:
    """Return those that have a count, the lowest first."""
    counts = {each: each.estimate.rows or 0 for each in thresholds}
    return sorted(filter(counts.__getitem__, thresholds), key=counts.__getitem__)


def _is_shared(threshold: Threshold) -> bool:
    return _shared_part(threshold) > 0


def _shared_part(threshold: Threshold) -> float:
    return threshold.measurement.shared_part if threshold.measurement else 0


def is_near(estimate: Estimate, bar: int | None) -> bool:
    """Whether a small error in a count could change the gate's verdict."""
    return bool(bar and (estimate.rows_low or 0) / NEAR_THE_BAR < bar <= (estimate.rows_high or 0))
