"""Which packs to train next. That depends on results alone, never on timing."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from tabdoor_ray.planning.placement import RETRIES, Placement, Share
from tabdoor_ray.planning.question import Question
from tabdoor_ray.planning.runs import Pack, Run
from tabdoor_ray.records import RunRecord

Fault = Literal["lost", "stopped", "hung"]  # a worker lost, or its training stopped or hung
Rounds = Iterator[Sequence[Run]]  # resumed once all the runs that it last yielded are recorded


def rounds(group: Sequence[Question], records: Mapping[str, RunRecord]) -> Rounds:
    """Advance a group in step, so that each round of theirs fills a pack.

    A restart in the middle of a round finds some of them ahead. Those wait for the others.
    """
    while True:
        for question in group:
            question.advance(records)
        if not (waiting := [question for question in group if question.wanted]):
            return
        earliest = min(each.rounds_done for each in waiting)
        yield [run for each in waiting if each.rounds_done == earliest for run in each.wanted]


def lanes(
    questions: Sequence[Question], group_size: int, records: Mapping[str, RunRecord]
) -> Iterator[Rounds]:
    """Cut one arm's questions into lanes: fixed groups, each of which advances at its own pace."""
    yield iter([[run for question in questions for run in question.controls]])
    searched = [question for question in questions if not question.grid]
    for start in range(0, len(searched), group_size):
        yield rounds(searched[start : start + group_size], records)
    yield rounds([question for question in questions if question.grid], records)


@dataclass(eq=False)
class _Lane:
    arm: str
    rounds: Rounds
    waiting: int = 0


class PackQueue:
    """Queues the packs that lanes ask for. With `most_runs`, it hands out no more trainings."""

    def __init__(
        self,
        placements: Mapping[str, Placement],
        records: Mapping[str, RunRecord],
        most_runs: int | None = None,
    ) -> None:
        self._placements, self._records = placements, records
        self._runs_left = float("inf") if most_runs is None else most_runs
        self._queues: dict[Share, deque[Pack]] = defaultdict(deque)
        self._waiting: dict[str, list[_Lane]] = {}  # by the id of each queued or training run

    def add(self, arm: str, rounds: Rounds) -> None:
        self._resume(_Lane(arm, rounds))

    def has_work(self, shape: Share) -> bool:
        return bool(self._queues[shape])

    def take(self, shape: Share) -> Pack:
        return self._queues[shape].popleft()

    def recorded(self, pack: Pack) -> None:
        for run in pack.runs:
            for lane in self._waiting.pop(run.id):
                lane.waiting -= 1
                if not lane.waiting:
                    self._resume(lane)

    def retry(self, pack: Pack, fault: Fault) -> bool:
        """Queue a pack that gave no records again, or its parts. False if it is given up.

        A lost worker is seldom the pack's doing, and a hang is too dear to wait for twice.
        """
        tries = {"lost": 1 + RETRIES, "stopped": 2 if len(pack) == 1 else 1, "hung": 1}[fault]
        if pack.tries + 1 < tries:
            again = [replace(pack, tries=pack.tries + 1)]
        elif len(pack) == 1:
            again = []
        else:
            again = Pack.cut(pack.arm, pack.runs, 1) if fault == "hung" else pack.halves()
        self._queues[self._placements[pack.arm].shape].extendleft(again)
        return bool(again)

    def _resume(self, lane: _Lane) -> None:
        for wanted in lane.rounds:
            missing = {run.id: run for run in wanted if run.id not in self._records}
            self._queue(lane.arm, [run for run in missing.values() if run.id not in self._waiting])
            for run_id in missing:
                self._waiting.setdefault(run_id, []).append(lane)
            lane.waiting = len(missing)
            if missing:
                return

    def _queue(self, arm: str, runs: Sequence[Run]) -> None:
        placement = self._placements[arm]
        size = placement.size_for(len({run.training.id for run in runs}))
        for pack in Pack.cut(arm, runs, size):
            if allowed := int(min(len(pack), self._runs_left)):
                self._runs_left -= allowed
                self._queues[placement.shape].append(Pack(arm, pack.trainings[:allowed]))
