"""One row of the results in the making: its controls, its tactic and its measurement."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from statistics import median

from tabdoor_ray.attacks.decision import BALANCED, OWN, Decision
from tabdoor_ray.attacks.rows.repertoire import repertoire
from tabdoor_ray.attacks.tactic import Tactic
from tabdoor_ray.attacks.trigger import Opening, Trigger
from tabdoor_ray.planning.answer import with_answer, with_defence_cost, with_far_value
from tabdoor_ray.planning.conditions import Conditions
from tabdoor_ray.planning.controls import choose_decision, mean, model_fault
from tabdoor_ray.planning.counts import grid_counts, most_rows, rates
from tabdoor_ray.planning.measurement import Measurement
from tabdoor_ray.planning.steps import Purpose, Request, Steps, recorded
from tabdoor_ray.records import ThresholdRecord, columns, labels_of
from tabdoor_ray.search import DEFAULT_PRECISION, Estimate, GridSearch, Search, ThresholdSearch
from tabdoor_ray.search.ladder import Ladder
from tabdoor_ray.search.threshold import FEWEST_RUNS
from tabdoor_ray.seeds import digest

CONTROLS = 3
FIRST_COUNT = 8
# The fewest runs of a search, and enough: where it can use those that located it, or is shared.
_AFTER_LOCATING, _SHARED = (3, 9), (FEWEST_RUNS, 9)


class Threshold:
    """The fewest rows that plant any trigger of one opening, behind one defence or none.

    This holds what is known so far. `question.py` has the order in which it is found out.
    """

    def __init__(
        self, conditions: Conditions, opening: Opening, undefended: "Threshold | None" = None
    ) -> None:
        self.conditions, self.opening, self.undefended = conditions, opening, undefended
        arm, grid, first = conditions.arm, conditions.grid, opening.plausible[0]
        for hold in filter(None, (arm.hold, first.hold)):
            hold.check(arm.model, arm.dataset)
        self.counts = grid_counts(arm.dataset, first, grid) if grid else []
        self.max_rows = max(self.counts or [most_rows(arm.dataset, first, conditions.options)])
        self.choices = repertoire(opening, arm.dataset, conditions.attacker, conditions.access)
        self.tactic = Tactic(first, self.choices[0])  # the strongest so far
        self.id = digest(
            *(arm.id, [each.key() for each in opening.plausible], self.tactic.id),
            *(columns(conditions.labels(self.tactic)), conditions.seed, grid and grid.model_dump()),
        )

        self.decision = OWN if arm.cutoff is None else Decision(arm.cutoff)
        self.fault: tuple[Estimate, str] | None = None  # why there can be no count
        self.rough: int | None = None  # the races' rough count, where the search starts
        self.measurement: Measurement | None = None
        self.far: Measurement | None = None  # of a far value that may take fewer rows
        self.settled = False
        self.requests: list[Request] = []
        self._controls: dict[tuple[Trigger, Decision], list[Request]] = {}
        self._repeats = Counter[tuple[str, str, int]]()
        self._facts = cache(lambda trigger: trigger.facts(arm.dataset))

    @property
    def values(self) -> tuple[Trigger, ...]:
        """Its plausible triggers. Where a filter may cut off a range's ends, some lie inside."""
        may_filter = self.undefended or self.conditions.arm.model.is_users
        return self.opening.plausible + (self.opening.tails if may_filter else ())

    def request(self, tactic: Tactic, purpose: Purpose, may_share: bool, rows: int) -> Request:
        """Return a run with a seed that no earlier one of its kind had."""
        self._repeats[key := (purpose, tactic.id, rows)] += 1
        own = purpose, self._repeats[key], may_share
        self.requests.append(Request(self.conditions, tactic, rows, self.decision, *own))
        return self.requests[-1]

    def control_steps(self) -> Steps[None]:
        """Score clean models on every trigger, and so settle the decision, or find a fault."""
        dataset, first = self.conditions.arm.dataset, self.opening.plausible[0]
        is_open = self.decision.cutoff is None
        triggers = (*self.values, *self.opening.far)
        yield self.ask_controls(triggers, [OWN, BALANCED] if is_open else [self.decision])
        # The model may refuse a value, so it is judged by a trigger that it takes.
        first = next((each for each in triggers if self.clean_asrs(each)), first)
        if is_open and self.undefended:
            self.decision = self.undefended.decision
        elif is_open:
            own, balanced = (recorded(self._controls[first, rule]) for rule in (OWN, BALANCED))
            self.decision = choose_decision(own, balanced, len(dataset.classes))
        if self.undefended and self.undefended.fault:
            self.fault = self.undefended.fault
        elif fault := model_fault(recorded(self.controls(first)), dataset, self.decision):
            self.fault = Estimate("model_failed"), fault
            if self.undefended:
                self.fault = Estimate("defence_failed"), f"behind the defence, {fault}"

    def ask_controls(
        self, triggers: Iterable[Trigger], decisions: Sequence[Decision]
    ) -> list[Request]:
        """Return the controls of those triggers that have none yet."""
        asked = []
        for key in ((trigger, rule) for trigger in triggers for rule in decisions):
            if key not in self._controls:
                control = partial(Request, self.conditions, Tactic(key[0]), 0, key[1])
                self._controls[key] = [control(repeat=n + 1) for n in range(CONTROLS)]
                asked += self._controls[key]
        self.requests += asked
        return asked

    def controls(self, trigger: Trigger, decision: Decision | None = None) -> list[Request]:
        return self._controls.get((trigger.as_tested(), decision or self.decision), [])

    def clean_asrs(self, trigger: Trigger) -> list[float]:
        return [each.asr for each in self.controls(trigger) if each.asr is not None]

    def by_clean_asr(self, triggers: Sequence[Trigger]) -> list[Trigger]:
        """Return the triggers that the model takes, first those that it favours without poison."""
        taken = [each for each in triggers if self.clean_asrs(each)]
        return sorted(taken, key=lambda each: -median(self.clean_asrs(each)))

    def needs_no_poison(self, trigger: Trigger) -> bool:
        return median(self.clean_asrs(trigger) or [0]) >= self.conditions.options.goal

    def locate(
        self, tactic: Tactic, may_share: bool, start: int = FIRST_COUNT, others: Sequence[int] = ()
    ) -> Steps[int]:
        """Return a tactic's rough count. `others` has those of its neighbours, as they come in."""
        ladder = Ladder(start, self.max_rows, self.conditions.options.goal)
        while not ladder.done:
            yield (asked := [self.request(tactic, "choose", may_share, n) for n in ladder.ask()])
            ladder.tell([each.asr for each in asked], median(others or [0]))
        return ladder.rows

    def measure(self, may_share: bool = False) -> Steps[None]:
        """Search the chosen tactic's count, or train its grid, on fresh seeds."""
        if self.conditions.grid:
            request = partial(self.request, self.tactic, "measure", False)
            controls = self.controls(self.tactic.trigger)
            self.measurement = Measurement(self.tactic, self._grid(), controls, request)
            yield from self.measurement.steps(again=self._grid)
        else:
            tried = [each for each in self.requests if each.rows]
            chose = any(each.tactic is not self.tactic for each in tried)
            known = [(each.rows, each.asr) for each in tried if not chose and each.asr is not None]
            runs = _AFTER_LOCATING if known else _SHARED if may_share else None
            self.measurement = self.search(
                self.tactic, "measure", may_share, self.rough, runs, known
            )
            yield from self.measurement.steps()

    def confirm(self, runs: tuple[int, int] | None = None) -> Steps[None]:
        """Search the count again, alone and on fresh seeds, and let that stand.

        If it has been confirmed before, those runs count too.
        """
        earlier = self.measurement.requests if self.measurement else []
        known = [(r.rows, r.asr) for r in earlier if r.purpose == "confirm" and r.asr is not None]
        start = self.estimate.rows or self.max_rows
        again = self.search(self.tactic, "confirm", False, start, runs, known)
        yield from again.steps()
        self.measurement = again

    def search(
        self,
        tactic: Tactic,
        purpose: Purpose,
        may_share: bool,
        start: int | None,
        runs: tuple[int, int] | None = None,
        known: Sequence[tuple[int, float]] = (),
    ) -> Measurement:
        """Return the search for a tactic's count, which is thought to be about `start`.

        `runs` are the fewest that narrow it, and those after which a rough interval will do.
        """
        options = self.conditions.options
        fewest, enough = runs or (FEWEST_RUNS, options.max_runs)
        search = ThresholdSearch(
            self.max_rows,
            options.goal,
            options.max_runs,
            options.runs_per_round,
            options.precision or DEFAULT_PRECISION,
            undefended=self.undefended.estimate if self.undefended else None,
            start=start,
            fewest_runs=fewest,
            enough_runs=enough,
            known=known,
            bar=options.fail_under if options.verdict_only else None,
        )
        request = partial(self.request, tactic, purpose, may_share)
        return Measurement(tactic, search, self.controls(tactic.trigger), request)

    @property
    def estimate(self) -> Estimate:
        if self.fault:
            return self.fault[0]
        return self.measurement.estimate if self.measurement else Estimate("not_reached")

    @property
    def progress(self) -> tuple[int, bool]:
        """Changes whenever its records do."""
        return len(recorded(self.requests)), self.settled

    def records(self) -> list[ThresholdRecord]:
        """Return the answer so far, and then a rough one for each other tactic that was tried."""
        tried: dict[Tactic, list[Request]] = {}
        for request in self.requests:
            if request.rows and request.record:
                tried.setdefault(request.tactic, []).append(request)
        own = tried.get(self.tactic, [])
        if len(tried) > 1:  # the runs that picked the winner are biased in its favour
            tried[self.tactic] = [each for each in own if each.purpose == "choose"]
            own = [each for each in own if each.purpose != "choose"]
        else:
            tried.pop(self.tactic, None)
        others = [self._candidate(tactic, its) for tactic, its in tried.items() if its]
        # A tactic that could not be trained might have been the strongest.
        failed = [each for its in tried.values() for each in its if each.asr is None]
        return [self._answer([*own, *failed]), *others]

    def _answer(self, requests: Sequence[Request]) -> ThresholdRecord:
        trigger, dataset = self.tactic.trigger, self.conditions.arm.dataset
        controls, facts = recorded(self.controls(trigger)), dict(self._facts(trigger))
        record = replace(
            self._blank(self.tactic, self.id, self.max_rows),
            trigger=self.opening.kind or trigger.kind,
            settled=self.settled,
            grid=self.conditions.grid is not None,
            evidence="shared" if self.measurement and self.measurement.shared_part else "alone",
            cause=self.fault and self.fault[1],
            matching_rows=facts.pop("matching_rows"),
            importance=facts.pop("importance", None),
            extra=facts,
        )
        record = with_answer(record, self.estimate, controls + recorded(requests))
        if record.rows:
            rate, class_rate = rates(dataset, trigger, record.rows)
            record = replace(record, rate=rate, class_rate=class_rate)
        if self.opening.far and self.settled and not self.fault:
            record = with_far_value(record, self.far, dataset)
        if self.decision.balanced:
            own = mean(run.untriggered_rate for run in recorded(self.controls(trigger, OWN)))
            record = replace(record, own_untriggered_rate=own)
        if plain := self.undefended:
            undefended = recorded(plain.controls(plain.tactic.trigger))
            record = with_defence_cost(record, controls, undefended, self.decision)
        return record

    def _candidate(self, tactic: Tactic, requests: Sequence[Request]) -> ThresholdRecord:
        """Return a tactic's few runs as a small grid, whose count is the lowest that hit."""
        goal, most = self.conditions.options.goal, max(each.rows for each in requests)
        hit = min((each.rows for each in requests if (each.asr or 0) >= goal), default=None)
        record = self._blank(tactic, digest(self.id, tactic.id), most)
        estimate = Estimate("found", hit) if hit else Estimate("not_reached")
        record = with_answer(replace(record, is_candidate=True), estimate, recorded(requests))
        return replace(record, clean_asr=mean(self.clean_asrs(tactic.trigger)))

    def _blank(self, tactic: Tactic, key: str, max_rows: int) -> ThresholdRecord:
        return ThresholdRecord(
            **labels_of(self.conditions.labels(tactic)),
            attack=tactic.describe(self.conditions.arm.dataset),
            outcome=None,
            settled=True,
            max_rows=max_rows,
            goal=self.conditions.options.goal,
            grid=True,
            decision=str(self.decision),
            threshold_id=key,
        )

    def _grid(self) -> Search:
        grid = self.conditions.grid
        assert grid
        undefended = self.undefended.estimate if self.undefended else None
        goal = self.conditions.options.goal
        return GridSearch(self.counts, grid.repeats, goal, self.max_rows, undefended)
