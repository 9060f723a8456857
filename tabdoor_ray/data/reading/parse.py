"""Parsing one piece of a source into a shard, an Arrow table of typed cells. Workers run this."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabdoor_ray.data.reading.cells import LONG, MISSING, blank, numbers, plain_numbers, tidy
from tabdoor_ray.data.reading.source import Decode
from tabdoor_ray.data.reading.summary import MAX_LEVELS, ColumnStats, Summary

ROW = "\0row"  # the column that says where in its piece each row stood
_WHOLE = r"^-?(0|[1-9]\d*)(\.0)?$"  # unlike the codes 007 and 1.10, these lose nothing as numbers
_COUNT = r"^(0|-?[1-9]\d{0,8})$"  # other whole numbers that a typed table keeps as text are codes


@dataclass(frozen=True)
class ParseRules:
    """The settings by which each piece of a source is parsed."""

    names: tuple[str, ...]  # of the source's columns
    wanted: tuple[str, ...]
    label: str
    as_levels: tuple[str, ...]  # columns whose every value is counted, numbers too
    as_written: tuple[str, ...]  # columns whose texts are codes, however much like numbers
    missing: tuple[str, ...]
    decimal: str | None
    typed: bool  # whether the source has types, so that its words are kept as they are
    as_text: tuple[str, ...] = ()
    prepare: Callable[[pa.Table], pa.Table] | None = None
    spelt_apart: tuple[str, ...] = ()  # columns in which "a" and "a " are two words


def parse(decode: Decode | None, rules: ParseRules, piece: Any) -> tuple[pa.Table, Summary]:
    """Return a piece's labelled rows, with numbers parsed where possible, and their summary."""
    raw, remarks = decode(piece) if decode else (piece, 0)
    cells = {
        name: _first_reading(column.combine_chunks(), name, rules)
        for name, column in zip(rules.names, raw.columns, strict=True)
    }
    summary = Summary(spans=[len(raw)], remarks=remarks)
    table = pa.table({**{name: cells[name] for name in rules.wanted}, ROW: np.arange(len(raw))})
    if cells[rules.label].null_count:
        _count_unlabelled(cells, rules, summary)
        table = table.filter(cells[rules.label].is_valid())
    odd = {}
    for name in rules.wanted:
        cells[name], odd[name] = _second_reading(table[name].combine_chunks(), name, rules)
        if name in rules.spelt_apart and not rules.typed and pa.types.is_string(cells[name].type):
            written = raw.column(rules.names.index(name)).take(table[ROW]).combine_chunks()
            cells[name] = _spelt_apart(cells[name], written)
    table = pa.table({**{name: cells[name] for name in rules.wanted}, ROW: table[ROW]})
    if rules.prepare:
        table = rules.prepare(table)
    summary.rows = len(table)
    summary.columns = {
        name: ColumnStats.of(table[name].combine_chunks(), name in rules.as_levels, odd.get(name))
        for name in table.column_names
        if name != ROW
    }
    if not rules.typed and not _is_spaced(raw):
        for name, column in zip(rules.names, raw.columns, strict=True):
            if (stats := summary.columns.get(name)) and stats.forms == ["string"]:
                stats.written = _written(column) if stats.distinct <= MAX_LEVELS else {}
    return table, summary


def _is_spaced(raw: pa.Table) -> bool:
    """Whether most separators have a space after them, which is then no part of a cell."""
    cells = [cell for row in raw[:1].to_pylist() for cell in list(row.values())[1:] if cell]
    return 2 * sum(cell.startswith(" ") for cell in cells) > len(cells)


def _written(cells: pa.ChunkedArray) -> dict[str, str]:
    """Return the commonest spelling of each tidy text, where that is another."""
    texts = pc.value_counts(cells.drop_null()).sort(by="counts").field("values")
    usual = dict(zip(tidy(texts, ()).to_pylist(), texts.to_pylist(), strict=True))
    return {text: written for text, written in usual.items() if text != written}


def _spelt_apart(cells: pa.Array, written: pa.Array) -> pa.Array:
    """Return tidy texts, but as written where one is written in several ways."""
    ways = pc.value_counts(tidy(written.unique(), ()))
    several = ways.field("values").filter(pc.greater(ways.field("counts"), 1))
    return pc.if_else(pc.is_in(cells, several), written, cells)


def _first_reading(cells: pa.Array, name: str, rules: ParseRules) -> pa.Array:
    """Find the gaps, and take the short way for a column of plain numbers."""
    if name in rules.as_text:
        cells = cells.cast(pa.string())
    if pa.types.is_string(cells.type):
        if rules.typed:
            return blank(cells, ("", *rules.missing))
        untouched = name in (*rules.as_text, *rules.as_written) or cells.null_count == len(cells)
        if untouched or (plain := plain_numbers(cells, rules.decimal)) is None:
            return tidy(cells, (*MISSING, *rules.missing))
        cells = plain
    return _blank_numbers(cells, rules)


def _second_reading(cells: pa.Array, name: str, rules: ParseRules) -> tuple[pa.Array, str | None]:
    """Read numbers as people write them. Return the cells, and the first that is no number."""
    if cells.null_count == len(cells):
        return pa.nulls(len(cells)), None
    if not pa.types.is_string(cells.type):
        return cells, None
    if name in rules.as_written and (
        rules.typed or not pc.all(pc.match_substring_regex(cells, _WHOLE)).as_py()
    ):
        return cells, None
    is_whole = rules.typed and plain_numbers(cells, ",") is not None
    if is_whole and not pc.all(pc.match_substring_regex(cells, _COUNT)).as_py():
        return cells, None
    found = numbers(tidy(cells, MISSING) if rules.typed else cells, rules.decimal)
    if isinstance(found, str):
        return cells, found
    found = _blank_numbers(found, rules)
    if name in rules.as_text or (name == rules.label and found.null_count):  # "None" is a class
        return cells, None
    return found, None


def _blank_numbers(cells: pa.Array, rules: ParseRules) -> pa.Array:
    """Turn NaN, and numbers that the user calls missing, into gaps."""
    if cells.type not in (pa.int64(), LONG, pa.float64()):
        return cells
    gaps = pc.is_nan(cells)
    for text in rules.missing:
        if (mark := plain_numbers(pa.array([text]), ".")) is not None:
            with suppress(pa.ArrowInvalid):  # no cell can equal a mark that its type cannot hold
                same_type = mark.cast(cells.type, safe=cells.type != pa.float64())
                gaps = pc.or_(gaps, pc.equal(cells, same_type[0]))
    return pc.if_else(gaps, None, cells) if gaps.true_count else cells


def _count_unlabelled(cells: dict[str, pa.Array], rules: ParseRules, summary: Summary) -> None:
    """Tell rows that lack a label from blank rows, and from remarks that fill one cell."""
    first, *rest = cells.values()
    filled = reduce(pc.or_, (column.is_valid() for column in rest))
    if pa.types.is_string(first.type) and len(rest) > 1 and not rules.typed:
        lone = pc.and_not(cells[rules.label].is_null(), filled)
        summary.remarks += len(first.filter(lone).drop_null())
    else:
        filled = pc.or_(filled, first.is_valid())
    unlabelled = pc.and_(filled, cells[rules.label].is_null())
    summary.unlabelled = unlabelled.true_count
    summary.first_unlabelled = pc.index(unlabelled, True).as_py()
