"""From a specification to a dataset."""

import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from tabdoor_ray.data.builtin import BUILTINS, Builtin
from tabdoor_ray.data.column import position
from tabdoor_ray.data.dataset import Dataset
from tabdoor_ray.data.infer import Reader, infer
from tabdoor_ray.data.ingest import Shards
from tabdoor_ray.data.labels import check_classes, given_parts, label_reader, read_codes
from tabdoor_ray.data.read import Table, read_table
from tabdoor_ray.data.shard import ROW
from tabdoor_ray.data.spec import DataSpec
from tabdoor_ray.data.split import draw, split
from tabdoor_ray.errors import UserError, listing, unknown

EXACT_CELLS = 1 << 25  # a larger table is held as float32, also where that rounds


def load_dataset(spec: DataSpec, seed: int, start_ray: Callable[[], None]) -> Dataset:
    """Read, type and split a table. `start_ray` is called before Ray Data is used."""
    builtin = BUILTINS.get(spec.name or "")
    if builtin:
        spec = _with_defaults(spec, builtin)
    elif spec.source is None:
        raise unknown("dataset", spec.name, BUILTINS)
    table = read_table(spec, builtin, start_ray)
    label = label_reader(table)
    features, notes = _features(table, builtin)

    y = read_codes(table, label)
    ids = draw(y, spec.sample, bool(builtin and builtin.balance), seed)
    order, n_train, n_validation = split(y[ids], given_parts(table)[ids], seed)
    ids = ids[order]
    del order
    drawn = np.bincount(y[ids], minlength=len(label.column.levels)) > 0
    classes = tuple(level for level, kept in zip(label.column.levels, drawn, strict=True) if kept)
    y = (np.cumsum(drawn) - 1).astype(np.int16)[y[ids]]
    name = label.column.name
    target = 0 if spec.target is None else position(spec.target, classes, f"class of {name!r}")

    x, source_rows = _gather(table.shards, features, ids)
    for array in (x, y, source_rows):
        array.flags.writeable = False
    columns = tuple(reader.column for reader in features)
    sizes = n_train, n_validation
    dataset = Dataset(_name(spec), columns, x, y, name, classes, target, *sizes, source_rows)
    notes += _respelled([label, *features]) + check_classes(dataset)
    return replace(dataset, notes=(*table.notes, *notes))


def _with_defaults(spec: DataSpec, builtin: Builtin) -> DataSpec:
    defaults = {
        "source": builtin.fetch() if spec.source is None else spec.source,
        "label": builtin.label if spec.label is None else spec.label,
        "target": builtin.target if spec.target is None else spec.target,
    }
    return spec.model_copy(update=defaults)


def _name(spec: DataSpec) -> str:
    if spec.name or not isinstance(spec.source, str | os.PathLike):
        return spec.name or "table"
    path = Path(spec.source)
    return Path(path.stem).stem if path.suffix.lower() in (".gz", ".bz2", ".xz") else path.stem


def _features(table: Table, builtin: Builtin | None) -> tuple[list[Reader], list[str]]:
    """Return the readers of the usable columns, and a note for each kind of the others."""
    spec, summary = table.spec, table.shards.summary
    if builtin:
        spec = spec.model_copy(update={"categorical": spec.categorical + builtin.categorical})
    readers, left_out = [], defaultdict(list)
    for name, tally in summary.columns.items():
        if name not in (spec.label, spec.split_column):
            found = infer(name, tally, summary.rows, table.dtypes.get(name), spec)
            if isinstance(found, Reader):
                readers.append(found)
            else:
                left_out[found].append(name)
    notes = [
        f"Left out as {reason}: {listing(names)}." + " --keep uses one." * ("ID" in reason)
        for reason, names in left_out.items()
    ]
    if not readers:
        raise UserError(" ".join(["The table has no usable column beside its label.", *notes]))
    return readers, notes


def _respelled(readers: list[Reader]) -> list[str]:
    merged = [
        f"{text!r} as {level!r}"
        for reader in readers
        for text, code in reader.codes.items()
        if isinstance(level := reader.column.levels[code], str) and level != text
    ]
    return [f"Read {listing(merged)}. --categorical keeps a column as written."] if merged else []


def _gather(
    shards: Shards, readers: list[Reader], ids: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Write the rows `ids` straight to their places, a shard at a time.

    Returns their cells (rows, readers), and where each stood in the user's table.
    """
    places = np.full(shards.summary.rows, -1, dtype=np.int32)
    places[ids] = np.arange(len(ids), dtype=np.int32)
    x = np.zeros((len(ids), len(readers)), dtype=np.float32)
    source_rows = np.empty(len(ids), dtype=np.int32)
    names = [reader.column.name for reader in readers]
    start = offset = 0
    for shard, span in zip(shards.read([*names, ROW]), shards.summary.spans, strict=True):
        here = places[start : start + len(shard)]
        used = np.flatnonzero(here >= 0)
        block = np.array(
            [r.stored(shard[name])[used] for r, name in zip(readers, names, strict=True)]
        )
        if x.dtype == np.float32 and not _fits_float32(block, exactly=x.size <= EXACT_CELLS):
            x = x.astype(np.float64)
        x[here[used]] = block.T
        source_rows[here[used]] = offset + shard[ROW].to_numpy()[used]
        start, offset = start + len(shard), offset + span
    return x, source_rows


def _fits_float32(block: np.ndarray, exactly: bool) -> bool:
    with np.errstate(over="ignore"):
        narrow = block.astype(np.float32)
    return not (np.abs(narrow - block) > 0 if exactly else np.isinf(narrow)).any()
