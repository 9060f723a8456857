"""From a specification to a dataset."""

from collections.abc import Callable
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from tabdoor_ray.data.column import Column, position
from tabdoor_ray.data.dataset import Dataset
from tabdoor_ray.data.spec import DataSpec
from tabdoor_ray.errors import UserError, unknown
from tabdoor_ray.seeds import stream


def load_dataset(spec: DataSpec, seed: int, start_ray: Callable[[], None]) -> Dataset:
    """Read, type and split a table. `start_ray` is called before Ray Data is used."""
    name, label, target = spec.name, spec.label, spec.target
    if isinstance(spec.source, pd.DataFrame):
        frame, name = spec.source.rename(columns=str), name or "table"
    elif spec.source is not None:
        frame, name = _read(Path(spec.source)), name or Path(spec.source).name.split(".")[0]
    elif name == "syn10":
        from sklearn.datasets import make_classification

        x, y = make_classification(100_000, 10, n_informative=5, n_redundant=0, random_state=0)
        frame = pd.DataFrame(x, columns=[f"f{j + 1}" for j in range(10)]).assign(y=y)
        label, target = "y", 1 if target is None else target
    else:
        raise unknown("dataset", name, ["syn10"])
    if label not in frame.columns:
        if not str(label).lstrip("-").isdigit():
            raise unknown("column", label, frame.columns)
        label = frame.columns[int(str(label))]
    y, found = pd.factorize(frame[label], sort=True)
    classes = tuple(found.tolist())
    typed = [_typed(cells) for key, cells in frame.items() if key != label and cells.nunique() > 1]
    order = stream(seed, "split").permutation(len(y))[: spec.sample]
    x = np.column_stack([stored for _, stored in typed])[order]
    if np.array_equal(x.astype(np.float32), x, equal_nan=True):
        x = x.astype(np.float32)
    x.flags.writeable = False
    return Dataset(
        str(name),
        tuple(column for column, _ in typed),
        x,
        y[order].astype(np.int16),
        str(label),
        classes,
        0 if target is None else position(target, classes, "class"),
        len(order) * 64 // 100,
        len(order) * 16 // 100,
        order,
    )


def _read(path: Path) -> pd.DataFrame:
    if not path.is_file():
        raise UserError(f"There is no file {str(path)!r}.")
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    separator, header = duckdb.execute(
        "select Delimiter, HasHeader from sniff_csv(?)", [str(path)]
    ).fetchall()[0]
    return pd.read_csv(
        path, sep=separator, header=0 if header else None, skipinitialspace=True, na_values="?"
    ).rename(columns=str)


def _typed(cells: pd.Series) -> tuple[Column, np.ndarray]:
    name, dtype = str(cells.name), str(cells.dtype)
    if not pd.api.types.is_numeric_dtype(cells) or cells.nunique() == 2:
        codes, levels = pd.factorize(cells, sort=True)
        column = Column(name, "category", tuple(levels.tolist()), dtype)
        return column, np.where(codes < 0, np.nan, codes)
    stored = cells.to_numpy(np.float64, na_value=np.nan)
    whole = np.array_equal(stored, stored.round(), equal_nan=True)
    return Column(name, "integer" if whole else "number", (), dtype), stored
