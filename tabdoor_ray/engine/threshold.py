"""One trigger's search on one arm, fed from run records. Resuming is a replay of them."""

from collections import Counter
from collections.abc import Mapping

from tabdoor_ray.attacks.measure import decision_rule
from tabdoor_ray.attacks.trigger import Trigger
from tabdoor_ray.defences.defence import Defence
from tabdoor_ray.engine.answer import answer, model_fault
from tabdoor_ray.engine.counts import class_rows, new_search
from tabdoor_ray.engine.run import Arm, Run
from tabdoor_ray.results.files import Record
from tabdoor_ray.seeds import derive_seed, digest
from tabdoor_ray.sweep.options import Grid, SearchOptions

CONTROLS = 3


class Threshold:
    """`labels` are the result columns that name it, and `facts` any further ones."""

    def __init__(
        self,
        arm: Arm,
        trigger: Trigger,
        defence: Defence | None,
        seed: int,
        options: SearchOptions,
        grid: Grid | None,
        labels: Record,
        facts: Record,
    ) -> None:
        self.arm, self.trigger, self.grid, self._defence = arm, trigger, grid, defence
        self._seed, self._options, self.labels, self._facts = seed, options, labels, facts
        self._search, self._max_rows = new_search(arm.dataset, trigger, options, grid)
        self._key = digest(trigger.key(), trigger.labelling)
        self.id = digest(arm.id, self._key, seed, labels, grid and grid.model_dump())
        self._class_rows = class_rows(arm.dataset)
        self._asked = Counter[int]()
        self._records: dict[str, Record] = {}
        self.controls = self._runs([0] * CONTROLS)
        self.first_round = self._round = self._runs(self._search.ask())
        self._all = self.controls + self._round
        self.rounds_done = 0
        self.is_candidate = False  # one of many that are screened, whose best is biased low

    @property
    def thresholds(self) -> list["Threshold"]:
        return [self]

    @property
    def recorded(self) -> int:
        return len(self._records)

    @property
    def wanted(self) -> list[Run]:
        """The runs that it waits for. Once there are none it is settled."""
        return [run for run in self.controls + self._round if run.id not in self._records]

    @property
    def runs_left(self) -> int:
        """The most poisoned runs that it may yet train."""
        waiting = sum(run.rows > 0 for run in self.wanted)
        later = self._options.max_runs + CONTROLS - len(self._all)
        return waiting + (0 if self.grid or not self.wanted else later)

    def advance(self, records: Mapping[str, Record]) -> None:
        """Take in the recorded runs that it waits for, round after round."""
        while arrived := [run for run in self.wanted if run.id in records]:
            for run in arrived:
                self._records[run.id] = records[run.id]
                if run.rows:
                    self._search.tell(run.rows, records[run.id]["asr"])
            if not self.wanted:
                self._next_round()

    def state(self) -> Record:
        """Return what the results folder keeps of it."""
        records = [self._records[run.id] for run in self._all if run.id in self._records]
        found = answer(self._search.estimate(), records, self._max_rows, settled=not self._round)
        context = {
            "max_rows": self._max_rows,
            "goal": self._options.goal,
            "grid": self.grid is not None,
            "decision": decision_rule(self.arm.dataset, self.arm.cutoff),
        }
        return {
            "id": self.id,
            "candidate": self.is_candidate,
            "labels": self.labels,
            "answer": found | self._rates(found["rows"]) | context | self._facts,
            "run_ids": [record["run_id"] for record in records],
        }

    def _next_round(self) -> None:
        """The controls train beside the first round and count after it, whichever ends first."""
        controls = [self._records[run.id] for run in self.controls]
        if not self.rounds_done:
            for control in controls:
                self._search.tell(0, control["asr"])
        self.rounds_done += 1
        over = self._search.done or model_fault(controls)
        self._round = [] if over else self._runs(self._search.ask())
        self._all += self._round

    def _runs(self, counts: list[int]) -> list[Run]:
        runs = []
        for rows in counts:
            self._asked[rows] += 1
            poison = (self._key, rows) if rows else None  # so that all triggers share controls
            seed = derive_seed(self._seed, poison, self._asked[rows])
            training = digest(self.arm.id if rows else self.arm.controls_id, poison, seed)
            columns = {**self.labels, "rows": rows, **self._rates(rows), "seed": seed}
            run_id = digest(training, self._key, self._defence and self._defence.key())
            runs.append(Run(run_id, self.trigger, self._defence, rows, seed, training, columns))
        return runs

    def _rates(self, rows: int | None) -> Record:
        if rows is None:
            return {"rate": None, "class_rate": None}
        is_clean = self.trigger.labelling == "clean"
        return {
            "rate": rows / self.arm.dataset.n_train,
            "class_rate": rows / self._class_rows if is_clean else None,
        }
