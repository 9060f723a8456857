"""Tables as cells of text, which the terminal and the report each lay out."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from statistics import fmean

from tabdoor_ray.results import wording
from tabdoor_ray.results.files import Record
from tabdoor_ray.results.study import Study
from tabdoor_ray.results.wording import number

Columns = Mapping[str, Callable[[Record], object]]  # from a header to what fills its cells


@dataclass(frozen=True)
class Table:
    headers: list[str]
    rows: list[list[str]]
    words: Collection[str] = ()  # the headers of the columns that align left


def tabulate(records: Iterable[Record], columns: Columns, words: Collection[str] = ()) -> Table:
    rows = [[number(cell(record), ".3g") for cell in columns.values()] for record in records]
    return Table(list(columns), rows, words)


def field(name: str, style: str = ".3g") -> Callable[[Record], str]:
    return lambda record: number(record.get(name), style)


def caption(study: Study) -> str:
    """Say what the counts of a study's table are."""
    first = study.first
    accuracies = [each["clean_cda"] for each in study.thresholds if each["clean_cda"] is not None]
    clean = f"clean accuracy {fmean(accuracies):.3f}, " if accuracies else ""
    return f"poisoned rows for ASR >= {first['goal']:g} ({clean}{first['decision']})"


def threshold_table(study: Study) -> Table:
    defended: Columns = {
        "undefended": lambda t: wording.answer(t["undefended_outcome"], t["undefended_rows"]),
        "change": field("change"),
    }
    columns: Columns = {
        **({"rank": wording.rank} if len(study.thresholds) > 1 else {}),
        **{name: field(name) for name in ("feature", *study.varying)},
        "value": wording.shown_value,
        "rows": wording.verdict,
        "90% interval": wording.interval,
        **(defended if "change" in study.first and study.is_defended else {}),
        "rate": lambda threshold: wording.percent(threshold["rate"]),
        "clean ASR": field("clean_asr", ".3f"),
        "CDA": field("cda", ".3f"),
        "runs": field("runs"),
    }
    return tabulate(study.thresholds, columns, ["rank", "feature", "change", *study.varying])


def grid_table(study: Study) -> Table:
    """Return the mean ASR at each count, for the thresholds that come from a grid."""
    means = [(study.name(t), study.mean_asr(t)) for t in study.thresholds if study.is_grid(t)]
    counts = sorted({rows for _, asr in means for rows in asr})
    cells = [[name, *(number(asr.get(rows), ".3f") for rows in counts)] for name, asr in means]
    corner = "mean ASR at rows"
    return Table([corner, *(f"{rows:,}" for rows in counts)], cells, [corner])
