"""The ranked table that a sweep prints."""

import io
import re
from collections.abc import Iterator
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from tabdoor_ray.results.files import Record
from tabdoor_ray.results.ranking import STUDY, importance_correlation
from tabdoor_ray.results.wording import caveats, interval, number, study_title, verdict


def as_text(sweep: Record, thresholds: pd.DataFrame) -> str:
    """Return a table for each study, as wide as its cells need, and what a reader must know."""
    console = Console(file=io.StringIO(), width=10_000, force_jupyter=False, color_system=None)
    with console.capture() as captured:
        if not thresholds.empty:
            for _, study in thresholds.groupby(STUDY, sort=False, dropna=False):
                console.print(_plain(study_title(study)), _table(study), sep="\n")
                for spearman in importance_correlation(study)["spearman"].dropna():
                    console.print(f"Rank correlation of importance with rows: {spearman:+.2f}\n")
        for line in caveats(sweep, thresholds):
            console.print(_plain(line))
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def printable(text: object) -> str:
    """Return users' text with nothing in it that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(text))


def _table(study: pd.DataFrame) -> Table:
    varying = [name for name in ("trigger", "labelling") if study[name].nunique() > 1]
    table = Table("feature", *varying, box=box.SIMPLE_HEAD, pad_edge=False)
    for name in "value", "rows", "90% interval", "rate", "clean ASR", "CDA", "runs":
        table.add_column(name, justify="right")
    for row in study.astype(object).where(study.notna(), None).to_dict("records"):
        table.add_row(*map(_plain, _cells(row, varying)))
    return table


def _cells(row: Record, varying: list[str]) -> Iterator[Any]:
    yield from (row[name] for name in ("feature", *varying))
    yield number(row["value"], ".6g")
    yield verdict(row)
    yield interval(row)
    yield "" if row["rate"] is None else f"{100 * row['rate']:.2g}%"
    yield number(row["clean_asr"], ".3f")
    yield number(row["cda"], ".3f")
    yield row["runs"]


def _plain(text: object) -> Text:
    return Text(printable(text))
