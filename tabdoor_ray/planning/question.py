"""Thresholds that are found together, and the order in which that is done."""

from collections.abc import Mapping, Sequence

from tabdoor_ray.planning.attacker import Attacker
from tabdoor_ray.planning.confirming import SharedCounts, confirm_the_weakest
from tabdoor_ray.planning.far import try_far_values
from tabdoor_ray.planning.rematch import hedge, reconsider
from tabdoor_ray.planning.runs import Run
from tabdoor_ray.planning.steps import Request, Steps, together
from tabdoor_ray.planning.threshold import Threshold
from tabdoor_ray.planning.trainings import runs_for
from tabdoor_ray.records import RunRecord

FEWEST_SHARING = 5  # with fewer thresholds, confirming them costs what sharing saves

_RACING_AT_ONCE = 8  # the choices of rows, about

# Rough counts of trainings, for estimates of the time that is left.
_TO_CHOOSE, _TO_CHOOSE_DEFENDED, _TO_CONFIRM, _SHARING_A_TRAINING = 55, 120, 18, 14


class Question:
    """Some thresholds of one arm, as rounds of runs. It is resumed by replaying their records.

    They are all searched or all on grids, and each defended one comes after its undefended one.
    """

    def __init__(self, thresholds: Sequence[Threshold]) -> None:
        self.thresholds, conditions = thresholds, thresholds[0].conditions
        self.arm, self.grid, self._conditions = conditions.arm, conditions.grid, conditions
        self._undefended = [each for each in thresholds if not each.undefended]
        self._shares = (
            all(map(can_share, self._undefended)) and len(self._undefended) >= FEWEST_SHARING
        )
        self.rounds_done = 0
        self._trained: set[str] = set()  # the ids of its poisoned trainings
        self._steps = self._course()
        self._round = runs_for(next(self._steps))
        self.controls = list(self._round.values())

    def _course(self) -> Steps[None]:
        yield from together(each.control_steps() for each in self.thresholds)
        for each in self.thresholds:
            each.settled = each.fault is not None
        plain = [each for each in self._undefended if not each.fault]
        defended = [each for each in self.thresholds if each.undefended and not each.fault]
        attacker, evader = Attacker(plain, self._shares), Attacker(defended, may_share=False)

        yield from attacker.choose(must_locate=self._shares)
        sharing = None
        if self.grid:  # its counts are known, so one training serves it with and without defences
            yield from evader.choose()
            yield from together(each.measure() for each in plain + defended)
        else:
            yield from together(each.measure(self._shares) for each in plain)
            yield from together(map(hedge, attacker.contests))
            if self._shares and plain:
                sharing = yield from SharedCounts(plain).confirm()
            elif self._conditions.attacker == "adaptive":
                yield from confirm_the_weakest(plain)
            yield from reconsider(attacker.contests, self._shares and not sharing)
        yield from try_far_values(plain, sharing)
        for each in plain:
            each.settled = True

        if not self.grid:
            yield from evader.choose()
            yield from together(each.measure() for each in defended)
            yield from together(map(hedge, evader.contests))
            yield from reconsider(evader.contests)
        yield from try_far_values(defended, None)
        for each in defended:
            each.settled = True

    @property
    def wanted(self) -> list[Run]:
        """The runs that it waits for. Once there are none it is answered."""
        return [run for request, run in self._round.items() if not request.record]

    def advance(self, records: Mapping[str, RunRecord]) -> None:
        """Take in the recorded runs that it waits for, round after round."""
        while self._round:
            for request, run in self._round.items():
                request.record = records.get(run.id)
            if self.wanted:
                return
            self._trained |= {run.training.id for run in self._round.values() if run.rows}
            self.rounds_done += 1
            self._round = runs_for(self._retries() or next(filter(None, self._steps), []))

    def _retries(self) -> list[Request]:
        """Ask again, alone, for the runs of a shared training that failed: one trigger did it."""
        failed = [
            request
            for request, run in self._round.items()
            if request.asr is None and len(run.training.doses) > 1
        ]
        for request in failed:
            request.may_share, request.record = False, None
        return failed

    @property
    def width(self) -> int:
        """About how many trainings its widest round has. One that shares may yet go on alone."""
        if self.grid:
            return sum(len(each.counts) for each in self._undefended) * self.grid.repeats
        racing = _RACING_AT_ONCE if self._conditions.attacker == "adaptive" else 0
        return len(self._undefended) * max(self._conditions.options.runs_per_round, racing)

    @property
    def runs_left(self) -> int:
        """About how many poisoned trainings it has left."""
        if not self.wanted:
            return 0
        expected = self._conditions.options.max_runs * len(self._undefended)
        defended = len(self.thresholds) - len(self._undefended)
        if self.grid:
            expected = self.width
        if self._conditions.attacker == "adaptive":
            expected += _TO_CHOOSE * len(self._undefended)
        if self._shares:
            expected = _TO_CONFIRM + expected // min(
                len(self._undefended), _SHARING_A_TRAINING // 2
            )
        expected += 0 if self.grid else 2 * self._conditions.options.max_runs * defended
        if self._conditions.attacker == "adaptive":
            expected += _TO_CHOOSE_DEFENDED * defended
        waiting = {run.training.id for run in self.wanted if run.rows}
        done = {run.training.id for run in self._round.values() if run.rows} - waiting
        return max(expected - len(self._trained) - len(done), len(waiting))


def can_share(threshold: Threshold) -> bool:
    """Whether its trainings could hold other triggers too."""
    conditions, trigger = threshold.conditions, threshold.opening.plausible[0]
    holds = conditions.arm.hold or trigger.hold
    return trigger.is_fixed and not (holds or conditions.grid or conditions.options.alone)
