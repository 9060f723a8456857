"""The runs that a search has been told, and the outcome that they support."""

import math
from statistics import median

from tabdoor_ray.errors import UserError, listing
from tabdoor_ray.search.checks import check_asr, check_count, check_goal
from tabdoor_ray.search.posterior import Posterior
from tabdoor_ray.search.protocol import Estimate

_TAIL = 0.05
_FAILURES_TO_GIVE_UP = 4
_UNSEEN_JITTER = 1.22  # a step can move this far with the seed, and no run need show it


class Evidence:
    """Runs and controls for one threshold that is looked for up to `max_rows`."""

    def __init__(self, max_rows: int, goal: float, weight: float = 1) -> None:
        self.max_rows = check_count("max_rows", max_rows)
        self.goal = check_goal(goal)
        self.pending: list[int] = []
        self._weight = weight
        self._runs: list[tuple[int, float]] = []
        self._controls: list[float] = []
        self._failures = 0
        self._posterior: Posterior | None = None

    def record(self, rows: int, asr: float | None) -> None:
        """Add a pending run, or at 0 rows a control."""
        rows, asr = check_count("rows", rows, least=0), check_asr(asr)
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
            self._failures += 1
        else:
            self._runs.append((rows, asr))
            self._posterior = None

    @property
    def spent(self) -> int:
        """The runs told, failed ones included and controls left out."""
        return len(self._runs) + self._failures

    @property
    def posterior(self) -> Posterior:
        """The belief about the threshold, given the runs that finished."""
        if self._posterior is None:
            self._posterior = Posterior(self._runs, self.max_rows, self.goal, self._weight)
        return self._posterior

    @property
    def needs_no_poison(self) -> bool:
        """Whether the median control reaches the goal."""
        return bool(self._controls) and median(self._controls) >= self.goal

    @property
    def keeps_failing(self) -> bool:
        """Whether several runs, and most of all runs, failed."""
        return self._failures >= _FAILURES_TO_GIVE_UP and self._failures > len(self._runs)

    @property
    def goal_seen(self) -> bool:
        """Whether any poisoned run reached the goal."""
        return any(asr >= self.goal for _, asr in self._runs)

    @property
    def miss_seen(self) -> bool:
        """Whether any poisoned run fell short of the goal."""
        return any(asr < self.goal for _, asr in self._runs)

    @property
    def misses_at_limit(self) -> int:
        """The runs at `max_rows` that fell short of the goal."""
        return sum(rows == self.max_rows and asr < self.goal for rows, asr in self._runs)

    def estimate(self, final: bool) -> Estimate:
        """Return the outcome; a `final` one never rests on runs that failed to finish."""
        if self.needs_no_poison:
            return Estimate("no_poison_needed")
        if self.keeps_failing or (final and not (self.goal_seen or self.misses_at_limit)):
            return Estimate("model_failed")
        if not self._runs:
            return Estimate("not_reached")
        if not self.goal_seen or (self.misses_at_limit and self.posterior.beyond > 0.5):
            return Estimate("not_reached", rows_low=self.posterior.quantiles([_TAIL])[0])
        (rows,), (low, high) = self.posterior.quantiles([0.5]), self.posterior.interval()
        if self.posterior.exact_step:
            low = min(low, math.ceil(rows / _UNSEEN_JITTER))
            high = max(high, min(math.floor(rows * _UNSEEN_JITTER), self.max_rows))
        # With no miss or no slope, only the prior speaks for a count below the fewest tried.
        tried = {count for count, _ in self._runs}
        shown = 1 if self.miss_seen and len(tried) > 1 else min(tried)
        return Estimate("found", max(rows, shown), low, max(high, shown))
