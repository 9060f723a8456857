"""Reading the text of cells as missing values, numbers or dates."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tabdoor_ray.errors import UserError

MISSING = ("", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "#N/A", "\\N")
# Gaps among numbers, but levels among words.
NO_NUMBER = ("None", "none", "na", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!")

LONG = pa.decimal256(76, 0)  # the type of whole numbers that neither int64 nor float64 holds
EXACT_IN_FLOAT32, EXACT_IN_FLOAT64 = 2**24, 2**53  # as is every whole number up to these

_WHOLE = r"^[-+]?\d{1,76}(\.0*)?$"
_UNIT = "[%$€£¥]"
_OWED = r"^\((.+)\)$|^(.+)-$"  # negative, as accountants write it
_THOUSANDS = {".": "[, '\u2019]", ",": "[. '\u2019]", None: "[ '\u2019]"}  # by decimal mark
_NUMBER = r"[-+]?((\d+|[1-9]\d?\d?({0}\d\d\d)+)([{1}]\d*)?|[{1}]\d+)([eE][-+]?\d+)?"
_PATTERNS = {mark: _NUMBER.format(group, mark or ".") for mark, group in _THOUSANDS.items()}

_DAYS = (
    *("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y", "%d/%m/%y", "%m/%d/%y"),
    *("%d.%m.%y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y"),
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_FORMATS: tuple[str, ...]
_FORMATS = ("ISO8601", "%b-%Y", "%b %Y", "%B %Y", "%b-%y", "%d%b%Y", "%d%b%y", "%d%b%Y:%H:%M:%S")
_FORMATS += tuple(day + time for day in _DAYS for time in _TIMES)
_DATE_LIKE = re.compile(r"\s*(\w+[-/. ,]+\d|\d+[- ]?[A-Za-z]{3})")
_MOSTLY = 0.9


def decimal_marks(text: str) -> set[str]:
    """Return the decimal marks with which a text is a number: both for "1,234", none for a word."""
    bare = re.sub(_UNIT, "", text).replace("\u2212", "-").strip()
    bare = re.sub(_OWED, r"-\1\2", bare)
    return {mark for mark in ".," if re.fullmatch(_PATTERNS[mark], bare)}


def blank(cells: pa.Array, marks: Iterable[object]) -> pa.Array:
    """Turn the cells that equal one of `marks` into gaps."""
    return pc.if_else(pc.is_in(cells, pa.array(list(marks), cells.type)), None, cells)


def tidy(cells: pa.Array, missing: Iterable[str]) -> pa.Array:
    """Trim texts, spell accents and spaces one way, and turn `missing` marks into gaps."""
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        spelled = (
            cells.to_pandas().str.normalize("NFC").str.replace("[\xa0\u202f]", " ", regex=True)
        )
        cells = pa.array(spelled, pa.string())
    return blank(pc.utf8_trim_whitespace(cells), missing)


def plain_numbers(cells: pa.Array, decimal: str | None) -> pa.Array | None:
    """Return texts as numbers if all are written the way programs write them."""
    if (whole := _cast(cells, pa.int64())) is not None:
        return whole
    if (floats := _cast(cells, pa.float64())) is None:
        return None
    if decimal == ",":
        is_long = pc.all(pc.match_substring_regex(cells, r"^-?\d{1,76}$")).as_py()
        return cells.cast(LONG) if is_long else None
    rounded = pc.max(pc.abs(floats)).as_py() >= EXACT_IN_FLOAT64
    if rounded and pc.all(pc.match_substring_regex(cells, _WHOLE)).as_py():
        return pc.replace_substring_regex(cells, r"\.0*$", "").cast(LONG)
    return floats


def _cast(cells: pa.Array, kind: pa.DataType) -> pa.Array | None:
    try:
        cells[:64].cast(kind)  # a cast that fails is slow, so let it fail early
        return cells.cast(kind)
    except pa.ArrowInvalid:
        return None


def numbers(cells: pa.Array, decimal: str | None) -> pa.Array | str:
    """Return tidy texts as numbers, or else the first text that is no number.

    A percent or currency sign is dropped if every cell has it. While the decimal mark is unknown,
    a point is one and a comma is not understood.
    """
    cells = blank(cells, NO_NUMBER)
    if (plain := plain_numbers(cells, decimal)) is not None:
        return plain
    bare = pc.replace_substring(cells, "\u2212", "-")
    if unit := re.search(_UNIT, cells.drop_null()[0].as_py()):
        stripped = pc.utf8_trim_whitespace(pc.replace_substring(bare, unit[0], ""))
        bare = pc.if_else(pc.match_substring(bare, unit[0]), stripped, "no unit")
    bare = pc.replace_substring_regex(bare, _OWED, r"-\1\2")
    fits = pc.match_substring_regex(bare, f"^({_PATTERNS[decimal]})$")
    if not pc.all(fits).as_py():
        return str(cells[pc.index(fits, False).as_py()].as_py())
    bare = pc.replace_substring_regex(bare, _THOUSANDS[decimal], "")
    return plain_numbers(pc.replace_substring(bare, ",", "."), ".")


def days(texts: Sequence[str], form: str) -> np.ndarray:
    """Return dates as days since 1970 in UTC, with NaN for a text that does not fit `form`."""
    trimmed = pd.Series([text.strip() for text in texts], dtype=object)
    stamps = pd.to_datetime(trimmed, format=form, errors="coerce", utc=True)
    return (stamps.dt.tz_localize(None).to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "D")


def date_format(name: str, texts: Sequence[str], given: str | None) -> str | None:
    """Return the format that reads most of a column's distinct texts, or None for no dates."""
    try:
        if given and np.isfinite(days(texts, given)).mean() >= _MOSTLY:
            return given
    except ValueError as error:
        raise UserError(f"--date-format {given!r} is no strptime format: {error}.") from None
    if sum(bool(_DATE_LIKE.match(text)) for text in texts) < _MOSTLY * len(texts):
        return None
    read = {
        form: days(texts, form) for form in _FORMATS if np.isfinite(days(texts[:9], form)).any()
    }
    shares = {form: np.isfinite(found).mean() for form, found in read.items()}
    if max(shares.values(), default=0) < _MOSTLY:
        return None
    best, *rivals = (form for form, share in shares.items() if share == max(shares.values()))
    for rival in rivals:
        if len(differ := np.flatnonzero(np.abs(read[best] - read[rival]) > 0)):
            example = texts[int(differ[0])]
            raise UserError(
                f"Column {name!r} has dates such as {example!r}, which read two ways. "
                f"Pass --date-format {best!r} or --date-format {rival!r}."
            )
    return best
