"""Turning the defences on all rows of a user's table, with a model where one is called for."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import Field

from tabdoor_ray.cluster.connection import Cluster
from tabdoor_ray.data.dataset import Dataset
from tabdoor_ray.data.load import load_dataset
from tabdoor_ray.data.overlay import Overlay
from tabdoor_ray.data.spec import DataSpec
from tabdoor_ray.defences.case import Case, Rows
from tabdoor_ray.defences.defence import Defence, Verdict
from tabdoor_ray.defences.finder import Finder
from tabdoor_ray.errors import UserError
from tabdoor_ray.models.model import Model, Worker
from tabdoor_ray.models.own.identity import is_built_in
from tabdoor_ray.models.own.seeding import globals_kept, own_turn
from tabdoor_ray.scanning.audited import audit_counts, opened
from tabdoor_ray.scanning.findings import Findings
from tabdoor_ray.scanning.reach import reach_frame
from tabdoor_ray.scanning.wording import gaps
from tabdoor_ray.settings import Settings
from tabdoor_ray.sweep.flat import named_or_source
from tabdoor_ray.sweep.parts import parse_defence, parse_model
from tabdoor_ray.sweep.variants import expand, labelled

_FOR_ATTACKS = ("target", "train_rows", "test")


class _Options(Settings):
    """The settings of a scan that belong to no dataset, model or defence."""

    seed: int = Field(ge=0)


@own_turn()
def examine(spec: DataSpec, model: Any, defences: Any, seed: Any, audit: Any) -> Findings:
    """Run a scan: load the table, collect each defence's verdict, and measure their reach."""
    seed, chosen = _Options.parse({"seed": seed}).seed, _defences(defences)
    finders = {n: d for n, d in chosen.items() if isinstance(d, Finder) and not d.needs_model}
    if model is not None or len(finders) < len(chosen):
        model = parse_model("xgboost" if model is None else model)
    results = None if audit is None else opened(audit)
    # Only a large file or a user's model starts Ray. The model may just have imported torch.
    with Cluster() as cluster, globals_kept():
        table = load_dataset(spec, seed, cluster.start, needs_target=False, spelt_apart=True)
        counts = {} if results is None else audit_counts(results, table)
        rows = Rows(Overlay(table, seed), len(table.y))
        if model is None:
            verdicts = {name: finder.judge(rows) for name, finder in finders.items()}
        else:
            verdicts = _with_a_model(model, chosen, seed, table, cluster)
        reach = reach_frame(rows, list(finders.values()), counts)
        return Findings.of(table, verdicts, reach, gaps(table, spec, reach))


def _with_a_model(
    model: Model, defences: Mapping[str, Defence], seed: int, table: Dataset, cluster: Cluster
) -> dict[str, Verdict]:
    # Nothing is tested, so the test rows validate and all the others train.
    # A user's estimator validates on nothing, and may refuse a level that it was not fitted on.
    n_train = table.test.start if model.validates else len(table.y)
    table = replace(table, n_train=n_train, n_validation=len(table.y) - n_train)
    model.check(table)
    job = partial(_verdicts, model, defences, seed)
    if not model.is_users:
        return job(table)
    cluster.start()
    return _on_a_worker(f"the scan with {model.shown_name()}", job, table)


def _verdicts(
    model: Model, defences: Mapping[str, Defence], seed: int, table: Dataset
) -> dict[str, Verdict]:
    model.rehearse(table, must_learn=False)  # a frozen model may have been poisoned before
    for defence in defences.values():
        defence.check(model, table)
    overlay, worker = Overlay(table, seed), Worker()
    # XGBoost takes no count of threads to mean all, and grows the same trees on any number.
    trainer = Worker(threads=0) if is_built_in(model) and model.name == "xgboost" else worker
    case = Case(overlay, model.train([overlay], trainer)[0], worker, rows=len(table.y))
    return {name: defence.defend(case) for name, defence in defences.items()}


def _on_a_worker(
    title: str, job: Callable[[Dataset], dict[str, Verdict]], table: Dataset
) -> dict[str, Verdict]:
    from tabdoor_ray.cluster.errand import Errands
    from tabdoor_ray.cluster.tables import SharedTable
    from tabdoor_ray.driver.progress import Progress
    from tabdoor_ray.planning.placement import Share

    # Sharing moves a large table's cells into Ray, and the findings outlive that.
    shared = SharedTable.of(replace(table))
    with Errands(Share(1, 0), Progress().waiting()) as errands:
        return errands.run(title, job, shared)


def check_output(flag: str, path: Any, kind: str, example: str, *tables: Any) -> None:
    """Refuse a path that is of another kind than `example`, or that is one of the `tables`."""
    if path is None:
        return
    file = Path(path).expanduser()
    if file.suffix.lower() != Path(example).suffix or file.is_dir():
        raise UserError(f"A scan's {flag} is {kind}, such as {example}, not {str(path)!r}.")
    for table in (each for each in tables if isinstance(each, str | os.PathLike)):
        if file.resolve() == Path(table).expanduser().resolve():
            raise UserError(f"{flag} would overwrite the table {str(table)!r}. Name another file.")


def table_spec(data: Any, label: Any, options: Mapping[str, Any]) -> DataSpec:
    """Return how a scan reads its table."""
    for name in _FOR_ATTACKS:
        if options.get(name) is not None:
            flag = name.replace("_", "-")
            raise UserError(f"A scan reads one whole table and attacks nothing. Drop --{flag}.")
    given = {**named_or_source(data), "label": label, **options}
    return DataSpec.parse({key: value for key, value in given.items() if value is not None})


def _defences(given: Any) -> dict[str, Defence]:
    variants = list(expand(given, parse_defence))
    if not variants:
        raise UserError("A scan needs at least one defence, such as range-check.")
    for variant in variants:
        if not variant.item.flags_rows:
            raise UserError(f"A scan ranks rows, and {variant.item.name} does not. Leave it out.")
    return {each.label: each.item for each in labelled(variants, [v.item.name for v in variants])}
