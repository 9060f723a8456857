"""The search for one tactic's count, with the runs that it asked for."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from tabdoor_ray.attacks.tactic import Tactic
from tabdoor_ray.planning.interference import Correction
from tabdoor_ray.planning.steps import Request, Steps, recorded
from tabdoor_ray.search import Estimate, Search

_NEAR = 2  # times either side of the estimate, within which a run decides it


class Measurement:
    """One search for a tactic's count.

    `controls` score its trigger on clean models, and `request` makes the request for a count.
    """

    def __init__(
        self,
        tactic: Tactic,
        search: Search,
        controls: Sequence[Request],
        request: Callable[[int], Request],
    ) -> None:
        self.tactic, self.controls, self._search, self._request = tactic, controls, search, request
        self.requests: list[Request] = []
        self._correction: Callable[[Estimate], Estimate] = lambda estimate: estimate

    def steps(self, again: Callable[[], Search] | None = None) -> Steps[None]:
        """Run the search. `again` gives a grid's anew, with what was learnt while it trained."""
        for control in self.controls:
            self._search.tell(0, control.asr)
        while not self._search.done:
            asked = [self._request(rows) for rows in self._search.ask()]
            self.requests += asked
            yield asked
            if again:
                self._search = again()
            for request in (*self.controls, *asked) if again else asked:
                self._search.tell(request.rows, request.asr)

    @property
    def estimate(self) -> Estimate:
        return self._correction(self._search.estimate())

    @property
    def shared_part(self) -> float:
        """The share of the deciding runs whose training held other triggers too."""
        rows = self._search.estimate().rows
        runs = recorded(self.requests)
        near = [run for run in runs if rows and rows / _NEAR <= run.rows <= rows * _NEAR] or runs
        return sum(run.shared_with > 0 for run in near) / max(len(near), 1)

    def correct(self, correction: Correction, max_rows: int) -> None:
        """Allow for sharing, as far as the count rests on it.

        The lower bound never rises: a count that is too high is the worse mistake.
        """
        factor, least, most = (times**self.shared_part for times in correction)

        def corrected(estimate: Estimate) -> Estimate:
            if not (estimate.rows and estimate.rows_low and estimate.rows_high):
                return estimate
            return replace(
                estimate,
                rows=min(max(round(estimate.rows * factor), 1), max_rows),
                rows_low=max(round(estimate.rows_low * min(least, 1)), 1),
                rows_high=min(math.ceil(estimate.rows_high * max(most, 1)), max_rows),
            )

        self._correction = corrected
