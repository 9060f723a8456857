"""Tabdoor's attack: a fixed value in chosen features."""

import math

import numpy as np

from tabdoor_ray.attacks.trigger import Attack, FixedTrigger, Trigger
from tabdoor_ray.data.dataset import Dataset


class Tabdoor(Attack):
    """One out-of-bounds trigger for each feature: by default, each numeric one."""

    features: tuple[str | int, ...] | None = None

    def triggers(self, dataset: Dataset, seed: int) -> list[Trigger]:
        if self.features is None:
            chosen = [j for j, column in enumerate(dataset.columns) if column.kind != "category"]
        else:
            chosen = [dataset.column_index(name) for name in self.features]
        return [
            FixedTrigger("out-of-bounds", (j,), self.labelling, (_out_of_bounds(dataset, j),))
            for j in chosen
        ]


def _out_of_bounds(dataset: Dataset, j: int) -> float:
    cells = dataset.x[dataset.train, j]
    low, high = float(np.nanmin(cells)), float(np.nanmax(cells))
    value = high + 0.1 * (high - low)
    return max(math.trunc(value), high + 1) if dataset.columns[j].kind == "integer" else value
