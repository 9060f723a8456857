"""Searching some thresholds again, alone and on fresh seeds.

The lowest of many noisy counts is too low, and triggers that share a training help each other.
"""

from collections.abc import Mapping, Sequence
from statistics import median

from tabdoor_ray.planning.interference import (
    Correction,
    Pair,
    correction,
    is_disturbed,
    near_copies,
    seems_hindered,
)
from tabdoor_ray.planning.steps import Request, Steps, together
from tabdoor_ray.planning.threshold import Threshold
from tabdoor_ray.search import Estimate
from tabdoor_ray.search.curves import NEAR_MARGIN, margin
from tabdoor_ray.search.threshold import NEAR_THE_BAR

# The fewest runs that confirm a count that is about known, and enough: the weakest, and others.
_RUNS, _RUNS_TO_COMPARE = (6, 9), (4, 4)
_FURTHER_RUNS = 4, 6  # of a comparison that raises an alarm, which is dear to act on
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


class SharedCounts:
    """Counts that were found in shared trainings, and what runs alone have said of them."""

    def __init__(self, thresholds: Sequence[Threshold]) -> None:
        self._thresholds, self._conditions = thresholds, thresholds[0].conditions
        self._shared = {each: each.estimate for each in thresholds if each.measurement}
        self._confirmed: set[Threshold] = set()
        self._pairs: dict[Threshold, Pair] = {}
        self._gave_up = False

    def confirm(self) -> Steps[Correction | None]:
        """Confirm enough to correct the rest for sharing, or all where that disturbs too much.

        Return the correction, unless sharing cannot be trusted.
        """
        options, shared = self._conditions.options, self._shared
        if not options.verdict_only:
            yield from self._confirm_the_telling()
        unreached = [each for each in shared if each.estimate.outcome == "not_reached"]
        yield from self._confirm(checks={t: t.max_rows for t in unreached if not _missed_alone(t)})
        if bar := options.fail_under:
            yield from self._confirm([t for t in self._left if is_near(t.estimate, bar)])
            passing = [each for each in shared if (each.estimate.rows_low or 0) >= bar]
            yield from self._confirm(checks=dict.fromkeys(passing, bar - 1))
        return None if self._gave_up else correction(self._lessons())

    def _confirm_the_telling(self) -> Steps[None]:
        """Confirm the weakest, and look where it would show if triggers hindered each other."""
        found = _found(self._thresholds)
        sure = [each for each in found[1:] if _is_shared(each) and not _is_unbounded(each.estimate)]
        unsure = [each for each in found[1:] if _is_shared(each) and each not in sure]
        # A search that outlasts the others ends alone, and would understate what sharing does.
        strongest = sorted(sure, key=_shared_part)[-1:]
        others = [each for each in sure if each not in strongest]
        columns = {each: set(each.tactic.trigger.columns) for each in self._shared}
        twins = near_copies(self._conditions.arm.dataset, set().union(*columns.values()))
        checked = others[:_SPOT_CHECKS] + [each for each in others if columns[each] & twins]
        bounds = {each: (each.estimate.rows_low or 1) - 1 for each in checked}
        yield from self._confirm(found[:1] + unsure, strongest, bounds)
        if seems_hindered(self._lessons()):
            yield from self._confirm(compared=_found(self._left)[:2])
        while (weakest := _found(self._thresholds)[:1]) and weakest[0] not in self._confirmed:
            yield from self._confirm(weakest)

    def _confirm(
        self,
        some: Sequence[Threshold] = (),
        compared: Sequence[Threshold] = (),
        checks: Mapping[Threshold, int] | None = None,
    ) -> Steps[None]:
        """Search some counts alone, others roughly, and any whose spot check raises doubt."""
        before = {each: each.measurement for each in compared}
        wanted = dict.fromkeys(compared, _RUNS_TO_COMPARE) | dict.fromkeys(some, _RUNS)
        runs = {each: its for each, its in wanted.items() if each not in self._confirmed}
        yield from together([self._check(checks or {}), self._search_alone(runs)])
        if is_disturbed(self._lessons()) or seems_hindered(self._lessons()):
            yield from self._search_alone(dict.fromkeys(compared, _FURTHER_RUNS))
        for each in runs:
            if each in before and _only_agrees(each.estimate, self._shared[each]):
                each.measurement = before[each]
            else:
                self._confirmed.add(each)
        lessons = self._lessons()
        for each in self._left:
            assert each.measurement
            each.measurement.correct(correction(lessons), each.max_rows)
        self._gave_up |= is_disturbed(lessons)
        if self._gave_up:
            rest = [each for each in self._left if each not in self._confirmed]
            self._confirmed.update(rest)
            yield from together(each.confirm() for each in rest)

    def _check(self, counts: Mapping[Threshold, int]) -> Steps[None]:
        doubted = yield from _spot_check(counts)
        yield from self._search_alone(dict.fromkeys(doubted, _RUNS))
        self._confirmed.update(doubted)

    def _search_alone(self, runs: Mapping[Threshold, tuple[int, int]]) -> Steps[None]:
        sure = [each for each in runs if not _is_unbounded(self._shared[each])]
        paired = [each for each in sure if _is_shared(each) or each in self._pairs]
        yield from together(each.confirm(runs[each]) for each in runs)
        self._pairs |= {t: Pair.of(self._shared[t], t.estimate, t.max_rows) for t in paired}

    @property
    def _left(self) -> list[Threshold]:
        """Those whose counts still rest on shared trainings."""
        return [each for each in self._shared if _is_shared(each)]

    def _lessons(self) -> list[Pair]:
        """Return what the confirmations say of the counts that are left."""
        least = min(filter(None, (self._shared[each].rows for each in self._left)), default=0)
        return [pair.beside(least) for pair in self._pairs.values()]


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


def _is_unbounded(shared: Estimate) -> bool:
    """Whether a search ended with few hits to hold its count down, as after a lucky start."""
    return bool(shared.rows and (shared.rows_high or 0) > _VAGUE**2 * shared.rows)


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
