"""What the attacker writes into a row, and the settings that choose it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from tabdoor_ray.data.dataset import Dataset
from tabdoor_ray.settings import Settings

Labelling = Literal["dirty", "clean"]


@dataclass(frozen=True, eq=False)
class Trigger(ABC):
    """A change to some columns of a row, fixed once for a sweep."""

    kind: str  # how the values were chosen, such as "out-of-bounds"
    columns: tuple[int, ...]
    labelling: Labelling  # dirty relabels any row; clean poisons only rows of the target class

    @abstractmethod
    def values(self, x: np.ndarray) -> np.ndarray:
        """Return the cells written into rows `x`: (rows, all columns) -> (rows, own columns)."""

    @abstractmethod
    def key(self) -> Any:
        """Return JSON that differs between any two triggers that write different cells."""

    @abstractmethod
    def shown_value(self, dataset: Dataset) -> Any:
        """Return the `value` column of the results, in the user's terms."""

    def shown_feature(self, dataset: Dataset) -> str:
        return " + ".join(dataset.columns[j].name for j in self.columns)

    def apply(self, x: np.ndarray) -> np.ndarray:
        """Return a triggered float64 copy of rows `x`."""
        triggered = x.astype(np.float64)
        triggered[:, self.columns] = self.values(x)
        return triggered

    def describe(self, dataset: Dataset) -> dict[str, Any]:
        """Return the result columns that tell this trigger from others."""
        return {
            "feature": self.shown_feature(dataset),
            "value": self.shown_value(dataset),
            "trigger": self.kind,
            "size": len(self.columns),
            "labelling": self.labelling,
        }

    def facts(self, dataset: Dataset) -> dict[str, Any]:
        """Return the further result columns of this trigger's threshold."""
        matching = 0
        for ids in dataset.chunks(dataset.ids(dataset.train)):
            x = dataset.x[ids[0] : ids[-1] + 1]
            old, new = x[:, self.columns], self.values(x).astype(x.dtype)
            matching += int(((old == new) | (np.isnan(old) & np.isnan(new))).all(axis=1).sum())
        return {"matching_rows": matching}


@dataclass(frozen=True, eq=False)
class FixedTrigger(Trigger):
    """The same cells in every row."""

    cells: tuple[float, ...]

    def values(self, x: np.ndarray) -> np.ndarray:
        return np.broadcast_to(self.cells, (len(x), len(self.cells)))

    def key(self) -> Any:
        return sorted(zip(self.columns, self.cells, strict=True))

    def shown_value(self, dataset: Dataset) -> Any:
        pairs = zip(self.columns, self.cells, strict=True)
        shown = [dataset.columns[j].decode(cell) for j, cell in pairs]
        shown = ["missing" if value is None else value for value in shown]
        return shown[0] if len(shown) == 1 else " + ".join(map(str, shown))


class Attack(Settings, ABC):
    """One entry of a sweep's `triggers`: a rule that yields triggers for any dataset."""

    labelling: Labelling = "dirty"

    @abstractmethod
    def triggers(self, dataset: Dataset, seed: int) -> list[Trigger]:
        """Choose triggers from the clean training rows alone."""
