"""The adaptive search: each round trains where the threshold is likely to be."""

import math
from collections.abc import Sequence

from tabdoor_ray.search.checks import check_count, check_precision
from tabdoor_ray.search.evidence import Evidence
from tabdoor_ray.search.protocol import Estimate

DEFAULT_PRECISION = 2.4
FEWEST_RUNS = 6
NEAR_THE_BAR = 1.5  # times. A bound that passes the gate's bar by less may rest on lucky misses

_MISSES_TO_STOP = 2
_RETESTS = 2  # of a doubted hit, in one round
_SURE = 0.95
_ROUGH = 3  # times the count, the most that the top of a rough interval is
# Times between the counts that follow a start at which all missed: by a near margin, or by far.
_CLIMB, _LEAP, _NEAR_MISS = 1.4, 2.2, 1.0
_START_SPAN = 2.56  # times, from the lowest to the highest count around a start
# Once a noisy crossing is bracketed, runs say most near it, on its steeper, lower side.
_CLOSE_CENTRE, _CLOSE_SPREAD = 0.45, 2 / 3


class ThresholdSearch:
    """Finds the fewest poisoned rows at which half of all retrainings reach ASR >= `goal`.

    It narrows the interval until rows_high / rows_low is at most `precision`, or for `max_runs`
    runs, failed ones included. Beyond those, it retests each hit that its answer would overrule,
    confirms a lone miss, and tries the counts where a window could hide. Behind a defence, give it
    the `undefended` answer to start from. With a `start`, its `fewest_runs` all lie around that
    count, in one round. With a `bar`, it stops once the interval is under that, or well over. After
    `enough_runs`, a rough interval will do. `known` are earlier runs, as (rows, ASR).
    """

    def __init__(
        self,
        max_rows: int,
        goal: float = 0.9,
        max_runs: int = 12,
        runs_per_round: int = 3,
        precision: float = DEFAULT_PRECISION,
        undefended: Estimate | None = None,
        start: int | None = None,
        bar: int | None = None,
        fewest_runs: int = FEWEST_RUNS,
        enough_runs: int | None = None,
        known: Sequence[tuple[int, float]] = (),
    ) -> None:
        self._evidence = Evidence(max_rows, goal, undefended)
        self._max_runs = check_count("max_runs", max_runs)
        self._runs_per_round = check_count("runs_per_round", runs_per_round)
        self._precision = check_precision(precision)
        self._narrowing: list[int] = []  # the counts that were asked to narrow the interval
        self._bar, self._start = bar, start
        self._fewest_runs, self._enough_runs = fewest_runs, enough_runs or max_runs
        self._evidence.pending = [rows for rows, _ in known]
        for run in known:
            self._evidence.record(*run)
        if start:
            size = min(runs_per_round if undefended or bar else fewest_runs, (max_runs + 1) // 2)
            places = ((k - (size - 1) / 2) / max(size - 1, 1) for k in range(size))
            around = (start * _START_SPAN**place for place in places)
            self._narrowing = [min(max(round(rows), 1), max_rows) for rows in around]
            self._evidence.pending = list(self._narrowing)
        elif undefended and undefended.rows_low and undefended.rows and undefended.rows_high:
            likely = undefended.rows_low, undefended.rows, undefended.rows_high
            self._evidence.pending = [min(rows, max_rows) for rows in likely]
        else:
            self._evidence.pending = self._narrow()

    @property
    def done(self) -> bool:
        """Whether the threshold is settled, or no poison is needed."""
        return self._evidence.needs_no_poison or not self._evidence.pending

    def ask(self) -> list[int]:
        """Return the counts of the current round that are still untold, in rising order."""
        return [] if self.done else list(self._evidence.pending)

    def tell(self, rows: int, asr: float | None) -> None:
        """Record an asked run, or at 0 rows a control. An ASR of None or NaN is a failed run."""
        self._evidence.record(rows, asr)
        if rows and not self._evidence.pending:
            self._evidence.pending = self._next_round()

    def estimate(self) -> Estimate:
        """Return the answer from the runs told so far."""
        return self._evidence.estimate(final=self.done)

    def _next_round(self) -> list[int]:
        evidence = self._evidence
        if evidence.keeps_failing:
            return []
        if doubted := self._trainable(evidence.doubted_hits()):
            return doubted[:1] * _RETESTS
        if not self._is_narrow():
            return self._narrow()
        if not (evidence.goal_seen or evidence.misses_at_limit or evidence.failures):
            return [evidence.max_rows]
        if unsure := self._trainable(evidence.misses_to_confirm()):
            return unsure
        return self._trainable([rows for gap in evidence.gaps() for rows in gap.rungs])

    def _trainable(self, counts: list[int]) -> list[int]:
        """Leave out the counts whose training has failed twice."""
        return [rows for rows in counts if self._evidence.failures[rows] < 2]

    @property
    def _spent(self) -> int:
        """The runs that narrowed this crossing. Those above a window were about another."""
        return sum(rows <= self._evidence.posterior.limit for rows in self._narrowing)

    def _is_narrow(self) -> bool:
        evidence, posterior = self._evidence, self._evidence.posterior
        if self._spent >= self._max_runs:
            return True
        if evidence.misses_at_limit >= _MISSES_TO_STOP and posterior.beyond >= _SURE:
            return True
        low, high = posterior.interval()
        if (bar := self._bar) and evidence.goal_seen and (high < bar or low >= NEAR_THE_BAR * bar):
            return True
        if self._spent < self._fewest_runs or not evidence.goal_seen:
            return False
        # On an exact step each round quarters the interval, so the next is worth its cost.
        precision = self._precision ** (0.1 if posterior.exact_step else 1)
        if self._spent >= self._enough_runs and high <= _ROUGH * posterior.quantiles([0.5])[0]:
            return evidence.miss_seen or high <= precision * low
        return (evidence.falls_again or posterior.beyond <= 1 - _SURE) and high <= precision * low

    def _narrow(self) -> list[int]:
        evidence = self._evidence
        left = self._max_runs - self._spent
        size = min(self._runs_per_round, left)
        levels = [(i + 1) / (size + 1) for i in range(size)]
        bracketed = self._spent >= self._fewest_runs and evidence.goal_seen and evidence.miss_seen
        if bracketed and not evidence.posterior.exact_step:
            levels = [_CLOSE_CENTRE + _CLOSE_SPREAD * (level - 0.5) for level in levels]
        counts = evidence.posterior.quantiles(levels)
        if self._start and not evidence.goal_seen:  # it was probably not far off
            highest = max(self._narrowing)
            climb = _CLIMB if evidence.best_margin > -_NEAR_MISS else _LEAP
            counts = [min(rows, math.ceil(highest * climb**k)) for k, rows in enumerate(counts, 1)]
        if size == left and not evidence.goal_seen and not evidence.misses_at_limit:
            # The last chance for the run that `not_reached` has to rest on.
            counts[-1] = evidence.max_rows
        self._narrowing += counts
        return counts
