"""Reading the user's table, and any test table, as a `DataSpec` describes them."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from tabdoor_ray.data.builtin.catalogue import Builtin
from tabdoor_ray.data.reading.delimited import text_source, workbook_source
from tabdoor_ray.data.reading.parse import ParseRules
from tabdoor_ray.data.reading.shards import Shards, read_shards
from tabdoor_ray.data.reading.source import Source, frame_source, parquet_source
from tabdoor_ray.data.reading.summary import Summary
from tabdoor_ray.data.spec import DataSpec
from tabdoor_ray.errors import UserError, listing, unknown

MAX_COLUMNS = 10_000
_XLS = b"\xd0\xcf", b"PK"  # how the old and the new format start


@dataclass(frozen=True)
class ParsedTable:
    """A table whose cells are parsed, before its columns are typed and its rows are split."""

    spec: DataSpec  # with every column under its exact name
    shards: Shards
    frame: pd.DataFrame | None  # shows the table's own types, if it has any
    dtypes: dict[str, str]
    test_rows: int  # at the end, from the user's test file
    notes: list[str]


def read_table(
    spec: DataSpec,
    builtin: Builtin | None,
    start_ray: Callable[[], None],
    spelt_apart: bool = False,
) -> ParsedTable:
    """Open and parse the table of `spec`. The rows of any test table follow its own.

    With `spelt_apart`, a feature's words that differ only in spaces or accents stay apart.
    """
    sources = [
        open_source(given, spec, builtin) for given in (spec.source, spec.test) if given is not None
    ]
    names, notes = sources[0].names, [note for source in sources for note in source.notes]
    spec = _with_exact_names(spec, names, sources[0].nominal)
    label = str(spec.label)
    roles = spec.roles.values()
    dropped, last = set(spec.drop) - set(roles), set(sources[-1].names)
    wanted = tuple(name for name in names if name not in dropped)
    if builtin and builtin.columns:
        if builtin.label not in wanted:
            raise UserError(
                f"The built-in dataset {spec.name} needs the column {builtin.label!r}. "
                "Use a copy in the original layout, or give your table another name."
            )
        wanted = tuple(name for name in wanted if name in (*builtin.columns, *roles))
        if absent := [name for name in builtin.columns if name not in names]:
            notes.append(f"The file lacks these columns of {spec.name}: {listing(absent)}.")
    if absent := [name for name in wanted if name not in last]:
        raise UserError(f"The test table needs the same columns, and lacks {listing(absent)}.")
    frame = sources[0].frame
    dtypes = {} if frame is None else dict(zip(names, map(str, frame.dtypes), strict=True))
    categories = [name for name, dtype in dtypes.items() if dtype == "category"]
    codes = (*spec.categorical, *(builtin.categorical if builtin else ()), *categories)
    as_levels = (label, *filter(None, [spec.split_column]), *codes)
    prepare = builtin.prepare if builtin else None
    apart = tuple(name for name in wanted if spelt_apart and name not in roles)

    def read(source: Source, mixed: list[str]) -> Shards:
        typed, as_text = source.frame is not None, (*mixed, *filter(None, [spec.group]))
        columns = source.names, wanted, label, as_levels, as_levels if typed else spec.categorical
        marks = spec.missing, source.decimal or spec.decimal
        rules = ParseRules(*columns, *marks, typed, as_text, prepare, apart)
        return read_shards(source, rules, start_ray)

    shards = Shards.joined(files := [read(source, []) for source in sources])
    if mixed := [name for name, stats in shards.summary.columns.items() if stats.is_mixed]:
        shards = Shards.joined(files := [read(source, mixed) for source in sources])
    for file, noun in zip(files, ("table", "test table"), strict=False):
        notes += _rows_left_out(file.summary, noun, spec)
    return ParsedTable(spec, shards, frame, dtypes, sum(f.summary.rows for f in files[1:]), notes)


def open_source(given: object, spec: DataSpec, builtin: Builtin | None) -> Source:
    """Open a data frame, or a file of any format."""
    if isinstance(given, pd.DataFrame):
        source = frame_source(given)
    elif not isinstance(given, str | os.PathLike):
        raise UserError(f"A table is a path or a pandas data frame, not a {type(given).__name__}.")
    elif not (path := Path(given).expanduser()).exists():
        raise UserError(f"There is no file {str(path)!r}.")
    elif path.is_dir() or path.suffix.lower() in (".parquet", ".pq"):
        source = parquet_source(path)
    elif is_workbook(path):
        source = workbook_source(path, spec)
    else:
        source = text_source(path, spec)
    if len(names := source.names) > MAX_COLUMNS:
        raise UserError(f"A table may have {MAX_COLUMNS:,} columns, and this has {len(names):,}.")
    if len(set(names)) < len(names):
        twice = pd.Index(names)[pd.Index(names).duplicated()][0]
        raise UserError(f"Two columns are named {twice!r}. Rename one.")
    if not builtin or not builtin.names or set(builtin.names) <= set(names):
        return source
    if len(names) != len(builtin.names):
        raise UserError(
            f"{spec.name} has {len(builtin.names)} columns, and this copy has {len(names)}. "
            "Use a copy in the original layout, or give your table another name."
        )
    frame = None if source.frame is None else source.frame.set_axis(builtin.names, axis=1)
    return replace(source, names=builtin.names, frame=frame)


def is_workbook(path: Path) -> bool:
    """Whether a file is a workbook. Some programs write plain text under the name .xls."""
    if path.suffix.lower() == ".xls":
        return path.read_bytes().startswith(_XLS)
    return path.suffix.lower() in (".xlsx", ".xlsm", ".xlsb", ".ods")


def _with_exact_names(spec: DataSpec, names: tuple[str, ...], nominal: tuple[str, ...]) -> DataSpec:
    if spec.label is None:
        raise UserError(f"Name the label column with --label. Choose from: {listing(names)}.")
    roles = {key: _find(name, names) for key, name in spec.roles.items()}
    if len(set(roles.values())) < len(roles):
        raise UserError(f"{listing(roles)} need a column each, not {listing(roles.values())}.")
    lists = {"drop": spec.drop, "keep": spec.keep, "categorical": spec.categorical + nominal}
    exact = {key: tuple(_find(name, names) for name in given) for key, given in lists.items()}
    return spec.model_copy(update={**roles, **exact})


def _find(given: str | int, names: tuple[str, ...]) -> str:
    """Find a column by its name, by its name in another case, or by its position."""
    text = str(given)
    if text in names:
        return text
    alike = [name for name in names if name.strip().casefold() == text.strip().casefold()]
    if len(alike) == 1:
        return alike[0]
    if not text.removeprefix("-").isdecimal():
        raise unknown("column", given, names)
    if not -len(names) <= int(text) < len(names):
        raise UserError(f"Positions run from 0 to {len(names) - 1}, or back from -1, not {text}.")
    return names[int(text)]


def _rows_left_out(summary: Summary, noun: str, spec: DataSpec) -> list[str]:
    if not summary.rows and summary.unlabelled:
        raise UserError(
            f"The {noun}'s label column, {spec.label!r}, is empty. Check --label; "
            "if lines end in a separator, the last column is -2."
        )
    if not summary.rows:
        raise UserError(f"The {noun} has no rows to use.")
    notes = []
    if summary.remarks:
        notes.append(  # never their text, as notes go into the report
            f"Left out {summary.remarks:,} of the {noun}'s lines, which fill only their first cell."
        )
    if summary.unlabelled and not spec.drop_unlabelled:
        raise UserError(
            f"Every row needs a label, but {spec.label!r} is missing in {summary.unlabelled:,} of "
            f"the {noun}'s rows, first in row {summary.first_unlabelled + 1:,}. "
            "Fill it in, or pass --drop-unlabelled."
        )
    if summary.unlabelled:
        notes.append(f"Left out {summary.unlabelled:,} of the {noun}'s rows, which have no label.")
    return notes
