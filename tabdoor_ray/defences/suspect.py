"""A trigger that a defence suspects."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tabdoor_ray.attacks.trigger import FixedTrigger
from tabdoor_ray.data.dataset import Dataset

_MOST_OF_THE_TABLE = 0.3
_SAME_ROWS = 0.9


@dataclass(frozen=True, eq=False)
class Suspect:
    columns: tuple[int, ...]
    cells: tuple[float, ...]
    target: int  # position in `Dataset.classes`
    rows: np.ndarray  # ids of the rows of that class that carry it
    strength: float  # about minus the log of the chance that those rows are an accident

    def describe(self, dataset: Dataset) -> dict[str, Any]:
        """Return its result columns, in the user's terms."""
        trigger = FixedTrigger("suspected", self.columns, "dirty", self.cells)
        return {
            "feature": trigger.shown_feature(dataset),
            "value": trigger.shown_value(dataset),
            "target": dataset.classes[self.target],
            "rows": len(self.rows),
        }


def joined(suspects: Iterable[Suspect]) -> list[Suspect]:
    """Return suspects, the strongest first. Cells that the same rows carry become one trigger."""
    triggers: list[Suspect] = []
    for suspect in sorted(suspects, key=lambda each: -each.strength):
        for place, other in enumerate(triggers):
            both = np.intersect1d(suspect.rows, other.rows, assume_unique=True)
            if len(both) >= _SAME_ROWS * max(len(suspect.rows), len(other.rows)):
                pairs = zip(
                    other.columns + suspect.columns, other.cells + suspect.cells, strict=True
                )
                columns, cells = zip(*sorted(pairs), strict=True)
                triggers[place] = replace(other, columns=columns, cells=cells, rows=both)
                break
        else:
            triggers.append(suspect)
    return triggers


def holds(cells: np.ndarray, value: float) -> np.ndarray:
    """Return which cells are `value`, which may be the missing one."""
    return np.isnan(cells) if np.isnan(value) else cells == value


def strength(rows: int, lift: float, class_share: float) -> float:
    """Weigh `rows` rows of one class, which are `lift` times as many as were to be expected."""
    lift = max(lift, 1)
    return float(rows * (np.log(lift / class_share) - 1 + 1 / lift))


def could_be_poison(rows: int, target: int, class_rows: np.ndarray) -> bool:
    """A whole class, or a third of the table, is what the data is like and no addition to it."""
    return bool(rows < class_rows[target] and rows <= _MOST_OF_THE_TABLE * class_rows.sum())
