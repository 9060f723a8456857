"""Running a sweep to its end: replay the records, train what is missing, write the results."""

import math
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from tabdoor_ray.attacks.trigger import Trigger
from tabdoor_ray.engine.cluster import Cluster
from tabdoor_ray.engine.plan import Plan, lanes
from tabdoor_ray.engine.progress import Progress
from tabdoor_ray.engine.resources import Demand, place
from tabdoor_ray.engine.run import Pack
from tabdoor_ray.engine.study import Study
from tabdoor_ray.engine.threshold import Threshold
from tabdoor_ray.errors import UserError
from tabdoor_ray.results import Results
from tabdoor_ray.results.files import Record
from tabdoor_ray.results.store import Store
from tabdoor_ray.sweep.sweep import Sweep

_UPDATE_SECONDS = 1.0


def run_sweep(sweep: Sweep, out: Path, address: str | None = None, quiet: bool = False) -> Results:
    deadline = time.monotonic() + 60 * (sweep.budget.minutes or math.inf)
    with Store(out) as store, Progress(quiet) as progress:
        with Cluster(address, store.log) as cluster:
            study = Study(sweep, cluster.start, progress.note)
            _Driver(study, store, progress, deadline).run(cluster)
        results = Results(out)
        results.export()
    return results


class _Driver:
    def __init__(self, study: Study, store: Store, progress: Progress, deadline: float) -> None:
        self._study, self._store, self._progress = study, store, progress
        self._deadline, self._updated = deadline, time.monotonic()
        self._thresholds = study.thresholds
        self._by_trigger: dict[tuple[str, Trigger], list[Threshold]] = defaultdict(list)
        for threshold in self._thresholds:
            self._by_trigger[threshold.arm.id, threshold.trigger].append(threshold)
        self._changed: set[Threshold] = set()

    def run(self, cluster: Cluster) -> None:
        for threshold in self._thresholds:
            threshold.advance(self._store.records)
        if any(threshold.wanted for threshold in self._thresholds):
            cluster.start()
            self._train()
        self._write()

    def _train(self) -> None:
        from tabdoor_ray.engine.experiment import cluster_nodes, run_experiment
        from tabdoor_ray.engine.searcher import PackSearcher

        sweep, records = self._study.sweep, self._store.records
        by_arm: dict[str, list[Threshold]] = defaultdict(list)
        for threshold in self._thresholds:
            by_arm[threshold.arm.id].append(threshold)
        demands = [_demand(thresholds) for thresholds in by_arm.values()]
        placements = place(demands, cluster_nodes(), sweep.resources, sweep.search.runs_per_round)
        self._plan = Plan(placements, records, sweep.budget.runs)
        for arm, thresholds in by_arm.items():
            group_size = max(1, placements[arm].pack_size // sweep.search.runs_per_round)
            for rounds in lanes(thresholds, group_size, records):
                self._plan.add(arm, rounds)

        self._write()
        self._progress.begin()
        searcher = PackSearcher(self._plan, placements, sweep.resources.plain, self._finish)
        try:
            run_experiment([demand.arm for demand in demands], searcher, self._go_on)
        except BaseException:
            with suppress(UserError):  # the disk may be what stopped it
                self._write()
            raise
        self._progress.show(self._thresholds, last=True)

    def _finish(self, pack: Pack, records: Sequence[Record], notes: Sequence[str]) -> None:
        self._store.add(records)
        self._plan.recorded(pack)
        self._progress.add(len(pack))
        for run in pack.runs:
            self._changed.update(self._by_trigger[pack.arm, run.trigger])
        for line in notes:
            self._progress.note(line)

    def _go_on(self) -> bool:
        now = time.monotonic()
        if now - self._updated >= _UPDATE_SECONDS:
            self._updated = now
            if self._changed:
                self._store.update(self._states(self._changed))
                self._changed.clear()
            self._progress.show(self._thresholds)
        return now < self._deadline

    def _write(self) -> None:
        states = self._states(self._thresholds)
        complete = not any(threshold.wanted for threshold in self._thresholds)
        sweep = self._study.describe() | {"complete": complete, "notes": self._progress.notes}
        self._store.write(sweep, states)

    def _states(self, thresholds: Collection[Threshold]) -> list[Record]:
        for threshold in thresholds:
            threshold.advance(self._store.records)
        return [threshold.state() for threshold in thresholds]


def _demand(thresholds: Sequence[Threshold]) -> Demand:
    first = {run.training for threshold in thresholds for run in threshold.first_round}
    return Demand(thresholds[0].arm, len(first), sum(each.runs_left for each in thresholds))
