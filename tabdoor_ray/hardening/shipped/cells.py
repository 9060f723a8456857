"""Reading a column's cells, each by itself, whatever type the column has."""

import numpy as np
import pandas as pd


def as_numbers(cells: pd.Series) -> np.ndarray:
    """Return numbers as floats, dates as days since 1970, and texts with no digit as NaN."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells.to_numpy(float, na_value=np.nan)
    codes, texts = pd.factorize(cells.astype(str), use_na_sentinel=False)
    numbers = np.array(pd.to_numeric(texts, errors="coerce"), float)
    dates = pd.to_datetime(texts[np.isnan(numbers)], errors="coerce", format="mixed", utc=True)
    numbers[np.isnan(numbers)] = (dates - pd.Timestamp(0, unit="s", tz="UTC")) / pd.Timedelta("1D")
    if len(unread := texts[np.isnan(numbers) & texts.str.contains(r"\d", na=False)]):
        raise ValueError(f"Give {cells.name!r} as plain numbers or ISO dates, not {unread[0]!r}.")
    return numbers[codes]


def as_level(cell: object) -> str:
    """Return a category's cell as a text that is the same for 1, 1.0, " 1", True and "TRUE"."""
    text = "nan" if pd.isna(cell) else str(cell).strip().removesuffix(" 00:00:00")
    try:
        return str(float({"true": "1", "false": "0"}.get(text.lower(), text)) + 0)
    except ValueError:
        return text
