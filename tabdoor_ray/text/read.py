"""Reading labelled texts from a file, a folder of files or a data frame."""

import os
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from tabdoor_ray.data.split import TEST, TRAIN, VALIDATION
from tabdoor_ray.errors import UserError, listing, unknown
from tabdoor_ray.text.spec import TextSpec

_FILES = {"train": TRAIN, "dev": VALIDATION, "validation": VALIDATION, "test": TEST}


def read_texts(source: object, spec: TextSpec, gaps: bool = False) -> pd.DataFrame:
    """Return the columns `text`, `label` and `part`. Only with `gaps` may a cell be empty."""
    if isinstance(source, pd.DataFrame):
        cells = source.astype("string").fillna("")
        return _chosen(cells, spec, "the data frame", gaps).assign(part=TRAIN)
    if not isinstance(source, str | os.PathLike):
        raise UserError(
            f"{spec.name or 'A text dataset'} needs a `source`: a CSV or TSV file, or a folder "
            "of train, dev and test files. Give it there or with --data."
        )
    path = Path(source)
    files = _files(path) if path.is_dir() else {TRAIN: path}
    parts = [
        _chosen(_cells(file, spec), spec, str(file), gaps).assign(part=part)
        for part, file in files.items()
    ]
    return pd.concat(parts, ignore_index=True)


def _files(folder: Path) -> dict[int, Path]:
    files: dict[int, Path] = {}
    for file in sorted(folder.iterdir()):
        part = _FILES.get(file.name.lower().split(".")[0])
        if part is not None and _separator(file) and files.setdefault(part, file) != file:
            raise UserError(f"{folder} holds both {files[part].name} and {file.name}. Keep one.")
    if TRAIN not in files:
        raise UserError(
            f"A folder of texts holds train.csv or train.tsv, and perhaps dev and test files, but "
            f"{folder} holds {listing(sorted(f.name for f in folder.iterdir())) or 'nothing'}."
        )
    return dict(sorted(files.items()))


def _separator(file: Path) -> str | None:
    suffix = Path(file.name.lower().removesuffix(".gz").removesuffix(".bz2")).suffix
    return {".csv": ",", ".tsv": "\t"}.get(suffix)


def _cells(file: Path, spec: TextSpec) -> pd.DataFrame:
    """A TSV file has no quoting: a quotation mark in it is part of the text."""
    if not file.is_file():
        raise UserError(f"There is no file or folder {str(file)!r}.")
    if not (separator := _separator(file)):
        raise UserError(f"A file of texts ends in .csv or .tsv, and {file.name} does not.")
    quoted = separator == ","
    try:
        table = pyarrow.csv.read_csv(
            file,
            # Read as a row, the header makes every column text, whatever its cells look like.
            pyarrow.csv.ReadOptions(autogenerate_column_names=True, encoding=spec.encoding),
            pyarrow.csv.ParseOptions(
                delimiter=separator, quote_char=quoted and '"', newlines_in_values=quoted
            ),
        )
        cells = table.cast(pa.schema(dict.fromkeys(table.column_names, pa.string()))).to_pandas()
    except (ValueError, LookupError, OSError) as error:
        raise UserError(
            f"Cannot read {file} as {spec.encoding} text: {str(error)[:200]}. "
            "Mend it, or set `encoding`."
        ) from None
    return cells.fillna("")[1:].set_axis(cells.iloc[0], axis=1)


def _chosen(cells: pd.DataFrame, spec: TextSpec, place: str, gaps: bool) -> pd.DataFrame:
    names = [str(name).strip() for name in cells.columns]
    chosen = {}
    for role, name in ("text", spec.text), ("label", spec.label):
        if name not in names:
            raise unknown(f"{role} column of {place}", name, names)
        column = chosen[role] = cells.iloc[:, names.index(name)].str.strip().to_numpy(object)
        if (empty := column == "").any() and not gaps:
            raise UserError(
                f"Every row needs a {role}, but {name!r} is empty in {empty.sum():,} rows of "
                f"{place}, first in row {empty.argmax() + 1:,}. Fill it in, or remove them."
            )
    return pd.DataFrame(chosen)
