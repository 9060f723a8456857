"""The runs that a search has been told, and the outcome that they support."""

import math
from collections import Counter
from dataclasses import replace
from statistics import fmean, median

from tabdoor_ray.errors import UserError, listing
from tabdoor_ray.search.checks import check_asr, check_count, check_goal
from tabdoor_ray.search.curves import margin
from tabdoor_ray.search.duds import AllOrNothing
from tabdoor_ray.search.posterior import Posterior
from tabdoor_ray.search.protocol import Estimate
from tabdoor_ray.search.window import STEP, Count, Gap, by_count, first_fall, gaps, is_proven

_TAIL = 0.05
_TOSS_UP = 0.3
_FAILURES_TO_GIVE_UP = 4
_STRAY_SHARE = 0.2
_LAST_RUNS = 12
_DEEP_FALL = 0.7  # of the goal: noise seldom takes a count that follows hits this low
_UNSEEN_JITTER = 1.22  # a step can move this far with the seed, and no run need show it


class Evidence:
    """Runs and controls for one threshold that is looked for up to `max_rows`.

    `undefended` is the same trigger's answer with no defence, if these runs are behind one.
    With `repeats`, every count has that many runs and gets no more.
    """

    def __init__(
        self, max_rows: int, goal: float, undefended: Estimate | None, repeats: int | None = None
    ) -> None:
        self.max_rows = check_count("max_rows", max_rows)
        self.goal = check_goal(goal)
        self.pending: list[int] = []
        self.failures = Counter[int]()  # by count
        self._undefended, self._repeats = undefended, repeats
        # Repeats sharpen the curve at a grid's counts, but not between them, where it crosses.
        self._weight = (repeats or 1) ** -0.5
        self._runs: list[tuple[int, float]] = []
        self._controls: list[float] = []
        self._posterior: Posterior | None = None
        self._estimates: dict[bool, Estimate] = {}

    def record(self, rows: int, asr: float | None) -> None:
        """Add a pending run, or at 0 rows a control."""
        rows, asr = check_count("rows", rows, least=0), check_asr(asr)
        self._estimates.clear()
        if rows == 0:
            if asr is not None:
                self._controls.append(asr)
            return
        if rows not in self.pending:
            raise UserError(
                f"Only an asked count, or 0 for a control, can be told, not {rows}. "
                f"Still asked: {listing(self.pending) or 'none'}."
            )
        self.pending.remove(rows)
        if asr is None:
            self.failures[rows] += 1
        else:
            self._runs.append((rows, asr))
            self._posterior = None

    @property
    def counts(self) -> list[Count]:
        return by_count(self._runs, self.goal)

    @property
    def posterior(self) -> Posterior:
        """The belief about the first crossing of the goal.

        It assumes that ASR rises. So where the misses at larger counts would outvote a count
        that is shown to work, they are set aside: they lie above a window.
        """
        if self._posterior is None:
            self._posterior = self._fit(self.max_rows)
            counts = self.counts
            if works := self._proven():
                deep = first_fall(counts, works, _DEEP_FALL * self.goal)
                if deep and works.rows < self._posterior.unlimited_quantile(0.5):
                    self._posterior = self._fit(deep - 1)
                fall = first_fall(counts, works, 1)
                if fall and works.rows < self._posterior.unlimited_quantile(_TAIL / 4):
                    self._posterior = self._fit(fall - 1)
        return self._posterior

    @property
    def needs_no_poison(self) -> bool:
        """Whether the median control reaches the goal."""
        return bool(self._controls) and median(self._controls) >= self.goal

    @property
    def keeps_failing(self) -> bool:
        """Whether several runs, and most of all runs, failed."""
        return self.failures.total() >= max(_FAILURES_TO_GIVE_UP, len(self._runs) + 1)

    @property
    def goal_seen(self) -> bool:
        """Whether any poisoned run reached the goal."""
        return any(asr >= self.goal for _, asr in self._runs)

    @property
    def best_margin(self) -> float:
        """How near any run came to the goal, or how far it passed it."""
        return float(margin(max((asr for _, asr in self._runs), default=0), self.goal))

    @property
    def miss_seen(self) -> bool:
        """Whether a run under any window's top fell short of the goal."""
        return any(asr < self.goal and rows <= self.posterior.limit for rows, asr in self._runs)

    @property
    def misses_at_limit(self) -> int:
        """The runs at `max_rows` that fell short of the goal."""
        return sum(rows == self.max_rows and asr < self.goal for rows, asr in self._runs)

    @property
    def falls_again(self) -> bool:
        """Whether a window was found."""
        return self.posterior.limit < self.max_rows

    def doubted_hits(self) -> list[int]:
        """Return the counts whose hits the answer would overrule, and that need a retest first."""
        crossing = self._crossing()
        lowest = crossing.rows_low if crossing.rows else self.max_rows + 1
        counts, lowest = self.counts, lowest or 0
        if self._undefended and crossing.rows:  # a fall is no surprise here
            falls = [count.rows for count in counts if count.asr < _DEEP_FALL * self.goal]
            lowest = max(lowest, min(crossing.rows, max(falls, default=0)))
        overruled = (count for count in counts if count.rows < lowest)
        return [each.rows for each in overruled if each.wants_a_retest and not self._works(each)]

    def misses_to_confirm(self) -> list[int]:
        """Return counts under the answer to try, if its lower bound rests on too few misses."""
        if not self._crossing().rows:
            return []
        return self._all_or_nothing().counts_to_try(self.posterior.interval()[0])

    def gaps(self) -> list[Gap]:
        """Return the untried counts under the answer that could hide a window.

        Where ASR was seen only to rise, with no defence, the curve vouches for them.
        """
        crossing = self._crossing()
        if not self._runs or (crossing.rows and not self._undefended and not self.falls_again):
            return []
        below = crossing.rows_low if crossing.rows else self.max_rows
        return list(gaps(self.counts, below or 1, self._undefended))

    def estimate(self, final: bool) -> Estimate:
        """Return the outcome; a `final` one never rests on runs that failed to finish."""
        if final not in self._estimates:
            self._estimates[final] = self._estimate(final)
        return self._estimates[final]

    def _estimate(self, final: bool) -> Estimate:
        if self.needs_no_poison:
            return Estimate("no_poison_needed")
        if self.keeps_failing or (final and not (self.goal_seen or self.misses_at_limit)):
            return Estimate("model_failed")
        crossing, untried = self._crossing(), self.gaps()
        if not untried:
            return self._from_a_tried_count(crossing) if self._repeats else crossing
        if final and self.failures and not crossing.rows:
            return Estimate("model_failed")
        low = min(untried[0].first, crossing.rows_low or 1)
        return Estimate(crossing.outcome, crossing.rows, low, crossing.rows_high)

    def _from_a_tried_count(self, crossing: Estimate) -> Estimate:
        """Lower a grid's bound to just over one of its counts, unless the next one is close."""
        low, tried = crossing.rows_low or 1, [count.rows for count in self.counts]
        under = max((rows for rows in tried if rows < low), default=0)
        is_close = min((rows for rows in tried if rows >= low), default=low) <= under * STEP
        return replace(crossing, rows_low=under + 1) if crossing.rows and not is_close else crossing

    def _all_or_nothing(self) -> AllOrNothing:
        runs = [run for run in self._runs if run[0] <= self.posterior.limit]
        return AllOrNothing(runs, self.goal, self._controls)

    def _works(self, count: Count) -> bool:
        """A grid cannot retest, so there a count works if half of its runs do."""
        return count.mostly_hits and (bool(self._repeats) or is_proven(self.counts, count))

    def _proven(self) -> Count | None:
        """Return the lowest count that is shown to work."""
        return next(filter(self._works, self.counts), None)

    def _hits_are_outvoted(self) -> bool:
        """Whether the limit was missed, and the hits under it look like strays on a plateau."""
        if not self.misses_at_limit:
            return False
        (rows,) = self.posterior.quantiles([0.5])
        past = [asr >= self.goal for count, asr in self._runs if count >= rows]
        return self.posterior.beyond > 0.5 or fmean(past) < _STRAY_SHARE

    def _least_unreached(self) -> int:
        """Return a 95% lower bound on a threshold that lies beyond the runs.

        The posterior can mistake a long plateau just under the goal for one just over it, so it is
        also asked about the largest counts alone.
        """
        last = Posterior(sorted(self._runs)[-_LAST_RUNS:], self.max_rows, self.goal, self._weight)
        return max(each.quantiles([_TAIL])[0] for each in (self.posterior, last))

    def _fit(self, limit: int) -> Posterior:
        runs = [run for run in self._runs if run[0] <= limit]
        return Posterior(runs, limit, self.goal, self._weight)

    def _crossing(self) -> Estimate:
        """Return what the posterior says, before any gap is allowed for."""
        if not self._runs:
            return Estimate("not_reached")
        posterior = self.posterior
        if not self.goal_seen or (self._hits_are_outvoted() and not self._proven()):
            return Estimate("not_reached", rows_low=self._least_unreached())
        (rows,), (low, high) = posterior.quantiles([0.5]), posterior.interval()
        (likely,) = posterior.quantiles([_TOSS_UP])
        if likely == rows - 1 and any(
            run[0] == likely and run[1] >= self.goal for run in self._runs
        ):
            rows = likely  # among few rows, one more is a large ratio, so the doubt goes downwards
        low = min([low, *(count.rows for count in self.counts if count.mostly_hits)])
        if self._undefended or self.falls_again:  # few runs lie on the rise, so lean downwards
            low = min(low, *posterior.quantiles([_TAIL / 4]))
        low = self._all_or_nothing().lowered(low)
        if posterior.exact_step:
            low = min(low, math.ceil(rows / _UNSEEN_JITTER))
            high = max(high, min(math.floor(rows * _UNSEEN_JITTER), posterior.limit))
        # With no miss or no slope, only the prior speaks for a count below the fewest tried.
        tried = {count for count, _ in self._runs if count <= posterior.limit}
        shown = 1 if self.miss_seen and len(tried) > 1 else min(tried)
        return Estimate("found", max(rows, shown), low, max(high, shown))
