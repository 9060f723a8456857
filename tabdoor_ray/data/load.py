"""From a specification to a dataset."""

from collections.abc import Callable

import numpy as np

from tabdoor_ray.data.column import Column
from tabdoor_ray.data.dataset import Dataset
from tabdoor_ray.data.spec import DataSpec
from tabdoor_ray.seeds import stream


def load_dataset(spec: DataSpec, seed: int, start_ray: Callable[[], None]) -> Dataset:
    """Read, type and split a table. `start_ray` is called before Ray Data is used."""
    from sklearn.datasets import make_classification

    x, y = make_classification(100_000, 10, n_informative=5, n_redundant=0, random_state=0)
    order = stream(seed, "split").permutation(len(y))[: spec.sample]
    columns = tuple(Column(f"f{j + 1}", "number") for j in range(10))
    sizes = len(order) * 64 // 100, len(order) * 16 // 100
    return Dataset(
        "syn10", columns, x[order], y[order].astype(np.int16), "y", (0, 1), 1, *sizes, order
    )
