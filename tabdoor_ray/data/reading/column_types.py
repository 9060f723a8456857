"""Deciding each column's type from its statistics, and turning its cells into stored numbers."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from tabdoor_ray.data.column import Column, Kind
from tabdoor_ray.data.dataset import FREE_TEXT
from tabdoor_ray.data.reading.cells import (
    EXACT_IN_FLOAT32,
    EXACT_IN_FLOAT64,
    date_format,
    days,
    decimal_marks,
)
from tabdoor_ray.data.reading.summary import MAX_LEVELS, ColumnStats
from tabdoor_ray.data.spec import DataSpec, Value
from tabdoor_ray.errors import UserError

TEXT_DTYPE = str(pd.Series(["text"]).dtype)
_FEW = 20  # so many distinct values are levels, however short the table
_MAY_BE_BOOLEAN = None, "bool", "boolean"  # a typed table's test file may spell them as text
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|index|key)$)|[a-z]I[Dd]$|^Unnamed: 0$")

# Models compute in float32, which ends at 3.4e38. That leaves room for triggers and differences.
_SMALLEST, _LARGEST = 1e-30, 1e30
_CHANCE = 0.01  # of amounts, this share may lie so close that float32 merges them
_BINS = 256  # tree models tell no more values of a column apart than this


@dataclass(frozen=True)
class Reader:
    """A typed column, with what it takes to turn its cells into the numbers that are stored."""

    column: Column
    codes: dict[Value, int] = field(default_factory=dict)  # of every spelling of every level
    date_format: str = ""
    long_codes: bool = False  # whether it is a category only as floats would merge its numbers

    def stored(self, cells: pa.ChunkedArray) -> np.ndarray:
        """Return a shard's cells as float64."""
        if pa.types.is_null(cells.type) or self.column.kind in ("number", "integer"):
            return cells.cast(pa.float64(), safe=False).to_numpy()
        encoded = cells.combine_chunks().dictionary_encode()
        values = encoded.dictionary.to_pylist()
        if self.column.kind == "category":
            found = np.array([self.codes[value] for value in values], dtype=np.float64)
        elif np.isnan(found := days(values, self.date_format)).any():
            raise _stray(
                self.column.name, "dates", values[np.isnan(found).argmax()], "--date-format"
            )
        return np.append(found, np.nan)[encoded.indices.fill_null(-1).to_numpy()]


def infer_type(
    name: str,
    stats: ColumnStats,
    rows: int,
    dtype: str | None,
    spec: DataSpec,
    count: Callable[[], ColumnStats],
    spelt_apart: bool = False,
) -> Reader | str:
    """Decide a feature's type. Return its reader, or else the reason to leave it out.

    `dtype` is the source's own. `count` counts the column again, with its numbers as levels.
    """
    values = [value for value, _ in stats.values]
    if not values:
        return Reader(Column(name, "number")) if name in spec.keep else "empty"
    if len(values) == 1 and stats.filled == rows and name not in spec.keep:
        return "constant"
    if stats.is_numeric and not all(map(math.isfinite, values)):
        raise UserError(
            f"Column {name!r} has an infinite cell, and models need finite ones. "
            "Pass --missing inf and --missing=-inf to read them as gaps, or --drop the column."
        )
    if name in spec.categorical or dtype == "category":
        return levels(name, stats, rows, dtype, as_written=True)
    if stats.is_numeric and len(values) > 2:
        if name not in spec.keep and _is_id(name, stats):
            return "ID-like"
        is_long = stats.whole and stats.largest > EXACT_IN_FLOAT32
        if is_long and _are_codes(name, counted := count(), name in spec.keep):
            return replace(levels(name, counted, rows, dtype, as_written=True), long_codes=True)
        _check_size(name, stats)
        kind: Kind = "integer" if stats.whole else "number"
        # A trigger may lie past the range of a narrow type, which would wrap it round.
        wide = re.sub(r"^[uU]?([iI]nt)\d+", r"\g<1>64", _dtype(stats, rows, dtype))
        if stats.whole and stats.largest >= 2**63 and "double" not in stats.forms:
            wide = "float64"
        return Reader(Column(name, kind, (), wide))
    if len(values) > 2:
        if stats.odd is not None and _mostly_numbers(stats):
            raise _stray(name, "numbers", stats.odd, "--decimal")
        if form := date_format(name, values, spec.date_format):
            return Reader(Column(name, "date", (), dtype or TEXT_DTYPE), date_format=form)
        if len(values) > max(_FEW, min(MAX_LEVELS, stats.filled / 2)) and name not in spec.keep:
            return FREE_TEXT
    return levels(name, stats, rows, dtype, as_written=spelt_apart or dtype is not None)


def stand_in(name: str, stats: ColumnStats, rows: int, dtype: str | None) -> Reader:
    """Return a left-out column's type, with one level that names no row unless it is empty."""
    if len(stats.values) > 1:
        level = 1 if stats.is_numeric else "unknown"
        return Reader(Column(name, "category", (level,), _dtype(stats, rows, dtype)), {level: 0})
    return levels(name, stats, rows, dtype, as_written=True)


def levels(name: str, stats: ColumnStats, rows: int, dtype: str | None, as_written: bool) -> Reader:
    """Return a reader that takes a column as a category, with its levels sorted."""
    if len(stats.values) > MAX_LEVELS:
        raise UserError(
            f"A category may have {MAX_LEVELS:,} levels, and {name!r} has more. "
            "Group its rare levels, or --drop it."
        )
    meaning = {value: value for value, _ in stats.values}
    if stats.is_numeric:
        meaning = {value: int(value) if stats.whole else float(value) for value in meaning}
    elif dtype in _MAY_BE_BOOLEAN and {str(v).lower() for v in meaning} <= {"true", "false"}:
        meaning = {value: str(value).lower() == "true" for value in meaning}
        dtype = dtype or "bool"
    elif not as_written and stats.forms == ["string"]:
        meaning = _usual_spellings(stats)
    ordered = tuple(sorted(set(meaning.values())))
    positions = {level: code for code, level in enumerate(ordered)}
    column = Column(name, "category", ordered, _dtype(stats, rows, dtype))
    return Reader(column, {value: positions[level] for value, level in meaning.items()})


def _usual_spellings(stats: ColumnStats) -> dict[str, str]:
    """Map "Deny" and "deny." to the commoner "deny". Short codes, such as Aa and AA, stay apart."""
    groups = defaultdict(list)
    for text, count in stats.values:
        folded = unicodedata.normalize("NFKC", text).casefold().removesuffix(".")
        groups[folded if len(folded) > 2 or folded == "no" else text].append((count, text))
    return {text: max(group)[1] for group in groups.values() for _, text in group}


def _dtype(stats: ColumnStats, rows: int, dtype: str | None) -> str:
    """Return the type that pandas gives the column."""
    is_long = stats.is_numeric and "double" not in stats.forms and stats.largest > EXACT_IN_FLOAT64
    if is_long and dtype in (None, "int64", "uint64"):
        return _long_dtype(stats, rows, dtype)
    if dtype is None:
        dtype = TEXT_DTYPE if not stats.is_numeric else "float64"
        dtype = "int64" if stats.forms == ["int64"] else dtype
    if stats.filled < rows and re.fullmatch(r"u?int\d+|bool", dtype):
        return "object" if dtype == "bool" else "float64"
    try:
        pd.api.types.pandas_dtype(dtype)
    except (TypeError, NotImplementedError):  # not every type can be rebuilt from its name
        return "object"
    return "object" if dtype.startswith(("interval", "Sparse")) else dtype


def _long_dtype(stats: ColumnStats, rows: int, dtype: str | None) -> str:
    """Return a type that holds long whole numbers exactly, beside any gaps."""
    values = [value for value, _ in stats.values]
    for name, with_gaps in ("int64", "Int64"), ("uint64", "UInt64"):
        limits = np.iinfo(name)
        if dtype in (None, name) and limits.min <= min(values) and max(values) <= limits.max:
            return with_gaps if stats.filled < rows else name
    return "object"


def _is_id(name: str, stats: ColumnStats) -> bool:
    """Whether whole numbers hardly repeat under an ID's name, or just number the rows."""
    if not stats.whole or stats.distinct <= _FEW:
        return False
    if _ID_NAME.search(name):
        return stats.distinct > stats.filled / 2
    return stats.distinct == stats.filled and stats.span < 2 * stats.filled


def _mostly_numbers(stats: ColumnStats) -> bool:
    """Whether the words among numbers look like slips, unlike "3+" among 0, 1 and 2."""
    counts = [count for text, count in stats.values if decimal_marks(text)]
    total = sum(count for _, count in stats.values)
    return len(counts) >= 0.9 * len(stats.values) or sum(counts) >= 0.98 * total


def _stray(name: str, kind: str, text: str, flag: str) -> UserError:
    return UserError(
        f"Column {name!r} holds {kind}, but {text[:60]!r} does not read like the others. Mend it, "
        f"or pass --missing for a gap, {flag} for another format or --categorical for codes."
    )


def _check_size(name: str, stats: ColumnStats) -> None:
    """Refuse a column of numbers that would overflow in a model, or all vanish."""
    if not _SMALLEST <= stats.largest <= _LARGEST:
        raise UserError(
            f"The largest number of a column must be from {_SMALLEST:g} to {_LARGEST:g} in size, "
            f"as models compute in float32, but that of {name!r} is {stats.largest:.3g}. "
            "Rescale the column, mark such cells with --missing, or --drop it."
        )


def _are_codes(name: str, stats: ColumnStats, keep: bool) -> bool:
    """Whether large whole numbers must become levels to stay apart. `stats` counts every value.

    Numbers that floats would change, and that are too many to be levels, are refused.
    """
    if stats.largest > _LARGEST and "double" in stats.forms:
        return False
    values = [value for value, _ in stats.values]
    exact = all(float(value) == value for value in values)
    with np.errstate(over="ignore"):
        apart = len(np.unique(np.array(values, np.float64).astype(np.float32)))
    if exact and apart >= (1 - _CHANCE) * len(values):
        return False
    if len(values) <= min(MAX_LEVELS, stats.filled / 2):
        return True
    if exact and (keep or apart >= min(_BINS, len(values) / 2)):
        return False
    raise UserError(
        f"Column {name!r} has whole numbers as long as {int(stats.largest)}, whose last digits "
        "models would lose. Subtract a constant or use a larger unit, pass --categorical if "
        "they are codes, or --drop it."
    )
