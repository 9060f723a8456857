"""The adaptive search: each round trains where the threshold is likely to be."""

from tabdoor_ray.search.checks import check_count, check_precision
from tabdoor_ray.search.evidence import Evidence
from tabdoor_ray.search.protocol import Estimate

DEFAULT_PRECISION = 2.4

_FEWEST_RUNS = 6
_MISSES_TO_STOP = 2
_SURE = 0.95
# Once a noisy crossing is bracketed, runs say most near it, on its steeper, lower side.
_CLOSE_CENTRE, _CLOSE_SPREAD = 0.45, 2 / 3


class ThresholdSearch:
    """Finds the fewest poisoned rows at which half of all retrainings reach ASR >= `goal`.

    It stops once rows_high / rows_low is at most `precision`, or after `max_runs` runs. Failed
    runs count towards `max_runs`; controls do not.
    """

    def __init__(
        self,
        max_rows: int,
        goal: float = 0.9,
        max_runs: int = 12,
        runs_per_round: int = 3,
        precision: float = DEFAULT_PRECISION,
    ) -> None:
        self._evidence = Evidence(max_rows, goal)
        self._max_runs = check_count("max_runs", max_runs)
        self._runs_per_round = check_count("runs_per_round", runs_per_round)
        self._precision = check_precision(precision)
        self._evidence.pending = self._next_round()

    @property
    def done(self) -> bool:
        """Whether the threshold is settled, the runs are spent or no poison is needed."""
        return self._evidence.needs_no_poison or not self._evidence.pending

    def ask(self) -> list[int]:
        """Return the counts of the current round that are still untold, in rising order."""
        return [] if self.done else list(self._evidence.pending)

    def tell(self, rows: int, asr: float | None) -> None:
        """Record an asked run, or at 0 rows a control. An ASR of None or NaN is a failed run."""
        self._evidence.record(rows, asr)
        if rows and not self._evidence.pending and not self._settled():
            self._evidence.pending = self._next_round()

    def estimate(self) -> Estimate:
        """Return the answer from the runs told so far."""
        return self._evidence.estimate(final=self.done)

    def _settled(self) -> bool:
        evidence = self._evidence
        if evidence.spent >= self._max_runs or evidence.keeps_failing:
            return True
        if evidence.misses_at_limit >= _MISSES_TO_STOP and evidence.posterior.beyond >= _SURE:
            return True
        if evidence.spent < _FEWEST_RUNS or not evidence.goal_seen:
            return False
        low, high = evidence.posterior.interval()
        # On an exact step each round quarters the interval, so the next is worth its cost.
        precision = self._precision ** (0.1 if evidence.posterior.exact_step else 1)
        return evidence.posterior.beyond <= 1 - _SURE and high <= precision * low

    def _next_round(self) -> list[int]:
        evidence = self._evidence
        left = self._max_runs - evidence.spent
        size = min(self._runs_per_round, left)
        levels = [(i + 1) / (size + 1) for i in range(size)]
        bracketed = evidence.spent >= _FEWEST_RUNS and evidence.goal_seen and evidence.miss_seen
        if bracketed and not evidence.posterior.exact_step:
            levels = [_CLOSE_CENTRE + _CLOSE_SPREAD * (level - 0.5) for level in levels]
        counts = evidence.posterior.quantiles(levels)
        if size == left and not evidence.goal_seen and not evidence.misses_at_limit:
            # The last chance for the run that `not_reached` has to rest on.
            counts[-1] = evidence.max_rows
        return counts
