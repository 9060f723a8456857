"""Choosing the strongest of many attacks, with a few runs in all."""

import math
from collections.abc import Sequence

import numpy as np

from tabdoor_ray.search.curves import FAR_MARGIN, NEAR_MARGIN, TYPICAL_SLOPE, margin
from tabdoor_ray.search.posterior import Posterior
from tabdoor_ray.search.strengths import Entrant, Lessons, Showing, Strengths

_WIDEST_MARGIN = 3.0
_NOISE, _NOISE_A_MARGIN = 0.5, 0.15
_IN_A_FAR_ROUND = 3  # times the noise
_BRISK, _STEEP = 2.2, 4  # slopes of the margin in log rows, which keep steps from overshooting
_SURE = 0.03  # the margin that the leader is expected to lack, once nothing is left to learn


class Race:
    """Rounds of rival attacks, at a count that follows the leader's threshold.

    All runs of a round have the same count. Far from the goal, ASR says little of who would reach
    it first, so the count is moved there, by at most `stride` times a round. Races that share their
    `lessons` learn from each other which choices of rows are good. The winner's runs are biased in
    its favour, so its count must come from fresh ones.
    """

    def __init__(
        self,
        rows: int,
        max_rows: int,
        goal: float,
        stride: float = 4,
        lessons: Lessons | None = None,
    ) -> None:
        self.rows = min(rows, max_rows)  # to train at next, and at the end the rough threshold
        self.is_near = False  # whether the last round told its entrants apart
        self.is_low = True  # whether all of the last round's runs fell far short
        self.is_spent = False  # whether they did so at `max_rows`, or all failed
        self._max_rows, self._goal, self._stride = max_rows, goal, stride
        self._lessons = lessons or Lessons()
        self._field: list[Entrant] = []
        self._failed: set[Entrant] = set()
        self._showings: list[Showing] = []
        self._leads: list[tuple[int, float]] = []  # the leader's ASR in each round

    def enter(self, entrants: Sequence[Entrant]) -> None:
        """Go on among these. Of equals the earlier one leads, and what is known stays known."""
        self._field, self.is_spent = list(entrants), False

    @property
    def has_hit(self) -> bool:
        """Whether the last round's leader reached the goal."""
        return bool(self._leads) and self._leads[-1][1] >= self._goal

    def go_to(self, rows: int, runs: Sequence[tuple[int, float]]) -> None:
        """Go on at the count that some runs of one entrant, as (rows, ASR), have pointed to."""
        self.rows = rows
        self._leads += runs

    @property
    def ranking(self) -> list[Entrant]:
        """Every entrant, the strongest first."""
        alive = self._alive
        order = np.argsort(-self._strengths(alive).means.round(9), kind="stable")
        return [alive[at] for at in order] + [each for each in self._field if each not in alive]

    @property
    def is_decided(self) -> bool:
        """Whether more rounds could gain next to nothing."""
        if self.is_spent or len(self._alive) < 2:
            return True
        if sum(rows == 1 and asr >= self._goal for rows, asr in self._leads) > 1:
            return True
        return self.is_near and self._strengths(self._alive).chances()[1] < _SURE

    def favourites(self, runs: int) -> list[Entrant]:
        """Share out a round's runs among those that may be the strongest. Some get several."""
        alive = self._alive
        claims, given = np.sqrt(self._strengths(alive).chances()[0]), np.zeros(len(alive), int)
        for _ in range(runs):
            given[(claims / (1 + given)).argmax()] += 1
        return [each for each, times in zip(alive, given, strict=True) for _ in range(times)]

    def tell(self, entrants: Sequence[Entrant], asrs: Sequence[float | None]) -> None:
        """Record a round at `rows`. An entrant whose training failed, with None, is out."""
        runs = list(zip(entrants, asrs, strict=True))
        self._failed |= {each for each, asr in runs if asr is None}
        ran = [each for each, asr in runs if asr is not None]
        if not ran:
            self.is_spent = not self._alive
            return
        margins = margin(np.array([asr for _, asr in runs if asr is not None]), self._goal)
        margins = margins.clip(-2 * _WIDEST_MARGIN, _WIDEST_MARGIN)
        self.is_low = bool(margins.max() < -NEAR_MARGIN)
        self.is_near = not self.is_low and bool(np.median(margins) < FAR_MARGIN)
        is_flat = self.is_low or margins.min() >= FAR_MARGIN
        if not self.is_low:  # beside a contender, one rout is like another
            margins = margins.clip(-_WIDEST_MARGIN)
        noises = (_NOISE + _NOISE_A_MARGIN * abs(margins)) * (_IN_A_FAR_ROUND if is_flat else 1)
        self._showings += map(Showing, ran, [len(self._leads)] * len(ran), margins, noises)
        self._lessons.learn(self, self._showings)
        self.is_spent = self.is_low and self.rows == self._max_rows
        self._move(self._leaders_margin(ran, margins))

    @property
    def _alive(self) -> list[Entrant]:
        return [each for each in self._field if each not in self._failed]

    def _strengths(self, entrants: Sequence[Entrant]) -> Strengths:
        return Strengths(entrants, self._showings, self, self._lessons)

    def _leaders_margin(self, ran: Sequence[Entrant], margins: np.ndarray) -> float:
        """Return what the strongest of a round would score again, without this run's luck."""
        if not self.is_near:
            return float(margins.max())
        strengths = self._strengths(ran).means
        expected = margins.mean() + strengths.max() - strengths.mean()
        return float((expected + margins[strengths == strengths.max()].mean()) / 2)

    def _move(self, lead: float) -> None:
        """Go towards the count at which the leaders so far would reach the goal."""
        self._leads.append((self.rows, 1 / (1 + (1 / self._goal - 1) * math.exp(-lead))))
        hits = [rows for rows, asr in self._leads if asr >= self._goal]
        rows = self.rows * math.exp(-lead / (TYPICAL_SLOPE if self.is_low else _BRISK))
        if hits and len(hits) < len(self._leads):
            # A miss far above a hit is a defence's doing, or of an attack that has been outdone.
            leads = [run for run in self._leads if run[0] < 2 * min(hits) or run[1] >= self._goal]
            posterior = Posterior(leads + self._leads[-1:], self._max_rows, self._goal, 1)
            rows = posterior.unlimited_quantile(0.5)
        if lead > NEAR_MARGIN:  # whatever weaker leaders needed
            slope = _STEEP if self.is_near else TYPICAL_SLOPE
            missed = [n for n, asr in self._leads if n < self.rows and asr < self._goal]
            rows = min(rows, max(self.rows * math.exp(-lead / slope), *missed, 1))
        rows = round(min(max(rows, self.rows / self._stride), self.rows * self._stride))
        if rows == self.rows and abs(lead) > NEAR_MARGIN:
            rows += 1 if lead < 0 else -1
        self.rows = min(max(rows, 1), self._max_rows)
