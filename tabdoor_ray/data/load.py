"""Loading a dataset: reading its table, typing its columns and splitting its rows."""

import math
import os
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from tabdoor_ray.data.builtin.catalogue import BUILTINS, Builtin
from tabdoor_ray.data.copies import find_copies
from tabdoor_ray.data.dataset import Dataset, Filler
from tabdoor_ray.data.given import as_given, spellings
from tabdoor_ray.data.labels import (
    check_classes,
    check_train_rows,
    few_victims,
    find_target,
    given_parts,
    label_reader,
    read_codes,
    set_new_classes_aside,
)
from tabdoor_ray.data.reading.column_types import Reader, infer_type, stand_in
from tabdoor_ray.data.reading.delimited import OPENERS
from tabdoor_ray.data.reading.gather import cell_type, gather, source_rows
from tabdoor_ray.data.reading.read import ParsedTable, read_table
from tabdoor_ray.data.roles import check_weights, read_groups, read_times, read_weights
from tabdoor_ray.data.spec import DataSpec
from tabdoor_ray.data.split import draw, parts_by_group, parts_by_time, shared_groups, split
from tabdoor_ray.errors import UserError, listing, unknown


def load_dataset(
    spec: DataSpec,
    seed: int,
    start_ray: Callable[[], None],
    *,
    needs_target: bool = True,
    spelt_apart: bool = False,
) -> Dataset:
    """Read, type and split a table. `start_ray` is called before Ray Data is used.

    Work that attacks nothing passes `needs_target=False`; a missing target is then the first class.
    With `spelt_apart`, each spelling of a feature's level is a level of its own.
    """
    builtin = BUILTINS.get(spec.name or "")
    if builtin:
        spec = _with_defaults(spec, builtin)
    elif spec.source is None:
        raise unknown("dataset", spec.name, BUILTINS)
    table = read_table(spec, builtin, start_ray, spelt_apart)
    label = label_reader(table)
    features, left_out, notes = _features(table, builtin, spelt_apart)

    y, parts = read_codes(table, label), given_parts(table)
    ids = draw(y, parts, spec.sample, bool(builtin and builtin.balance), seed)
    dtype = cell_type(table.shards.summary, features, len(ids))
    copies = find_copies(table.shards, features, ids)
    parts, times, groups = parts[ids], read_times(table), read_groups(table, ids)
    if times is not None:
        parts = parts_by_time(parts, times[ids], groups)
    elif groups is not None:
        parts = parts_by_group(y[ids], parts, groups, seed)
    if groups is not None:
        notes += shared_groups(parts, groups)
    order, n_train, n_validation = split(y[ids], parts, seed, copies)
    if copies:
        notes += copies.notes(order, n_train, n_validation)
    ids = ids[order]
    del order, copies, groups
    drawn = np.bincount(y[ids], minlength=len(label.column.levels)) > 0
    classes = tuple(level for level, kept in zip(label.column.levels, drawn, strict=True) if kept)
    y = (np.cumsum(drawn) - 1).astype(np.int16)[y[ids]]
    name = label.column.name
    notes += _respelled([label, *features])
    if needs_target:  # other work may train on the test rows too
        classes, y, new = set_new_classes_aside(classes, y, n_train + n_validation)
        notes += new
    notes += check_classes(name, classes, y, n_train, n_validation)
    target = 0
    if needs_target or spec.target is not None:
        target = find_target(name, classes, spec.target)
    if needs_target:
        notes += few_victims(y[n_train + n_validation :], target)
    if spec.train_rows:
        check_train_rows(spec.train_rows, y[:n_train])
        ids, y = (np.delete(array, slice(spec.train_rows, n_train)) for array in (ids, y))
        n_train = spec.train_rows

    if (weights := read_weights(table, ids)) is not None:
        weights.flags.writeable = False
        check_weights(classes, y[:n_train], weights)

    rows = source_rows(table.shards)[ids]
    x = gather(table.shards, features, ids, dtype, spec.memory)
    for array in (x, y, rows):
        array.flags.writeable = False
    columns = tuple(reader.column for reader in features)
    sizes, all_notes = (n_train, n_validation), (*table.notes, *notes)
    given_names = [] if table.frame is None else table.frame.columns.tolist()
    return Dataset(
        table_name(spec.name, spec.source),
        columns,
        x,
        y,
        name,
        classes,
        target,
        *sizes,
        rows,
        all_notes,
        left_out=left_out,
        fillers=_fillers(table, left_out),
        given_names={str(name): name for name in given_names if not isinstance(name, str)},
        spellings=spellings(features, table, x),
        weights=weights,
        times=None if times is None else times[ids],
        set_aside=dict.fromkeys(map(str, table.spec.drop), "drop")
        | {name: key for key, name in table.spec.roles.items()},
    )


def _with_defaults(spec: DataSpec, builtin: Builtin) -> DataSpec:
    defaults = {
        "source": builtin.fetch() if spec.source is None else spec.source,
        "label": builtin.label if spec.label is None else spec.label,
        "target": builtin.target if spec.target is None else spec.target,
    }
    return spec.model_copy(update=defaults)


def table_name(name: str | None, source: object) -> str:
    """Return a dataset's name: the one given, or else its file's without the extension."""
    if name or not isinstance(source, str | os.PathLike):
        return name or "table"
    path = Path(source)
    return Path(path.stem).stem if path.suffix.lower() in OPENERS else path.stem


def _features(
    table: ParsedTable, builtin: Builtin | None, spelt_apart: bool
) -> tuple[list[Reader], dict[str, str], list[str]]:
    """Return the readers of the usable columns, why the others are not, and that as notes."""
    spec, summary = table.spec, table.shards.summary
    if builtin:
        spec = spec.model_copy(update={"categorical": spec.categorical + builtin.categorical})
    readers, left_out, roles = [], defaultdict(list), spec.roles.values()
    for name, stats in summary.columns.items():
        if name not in roles:
            count = partial(table.shards.count, name)
            dtype = table.dtypes.get(name)
            found = infer_type(name, stats, summary.rows, dtype, spec, count, spelt_apart)
            if isinstance(found, Reader):
                readers.append(as_given(found, table))
            else:
                left_out[found].append(name)
    notes = [
        f"Left out as {reason}: {listing(names)}. --keep uses one."
        for reason, names in left_out.items()
    ]
    if not readers:
        raise UserError(" ".join(["The table has no usable column beside its label.", *notes]))
    if codes := [reader.column.name for reader in readers if reader.long_codes]:
        notes.append(f"Read as categories, to keep long whole numbers apart: {listing(codes)}.")
    return readers, {name: why for why, names in left_out.items() for name in names}, notes


def _fillers(table: ParsedTable, left_out: dict[str, str]) -> tuple[Filler, ...]:
    summary, roles = table.shards.summary, table.spec.roles.values()
    names = [name for name in summary.columns if name not in roles]
    fillers = []
    for place, name in enumerate(names):
        if name in left_out:
            reader = stand_in(name, summary.columns[name], summary.rows, table.dtypes.get(name))
            reader = as_given(reader, table)
            fillers.append(
                Filler(place, reader.column, max(reader.codes.values(), default=math.nan))
            )
    return tuple(fillers)


def _respelled(readers: list[Reader]) -> list[str]:
    merged = [
        f"{text!r} as {level!r}"
        for reader in readers
        for text, code in reader.codes.items()
        if isinstance(level := reader.column.levels[code], str) and level != str(text)
    ]
    return [f"Read {listing(merged)}. --categorical keeps a column as written."] if merged else []
