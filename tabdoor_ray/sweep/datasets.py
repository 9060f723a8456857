"""The entries of a sweep's `datasets`."""

from collections.abc import Callable
from typing import Any

from tabdoor_ray.data.dataset import Dataset
from tabdoor_ray.data.load import load_dataset
from tabdoor_ray.data.spec import DataSpec


def parse_dataset(given: Any) -> DataSpec:
    return DataSpec.parse(given)


def load(spec: DataSpec, seed: int, start_ray: Callable[[], None]) -> Dataset:
    return load_dataset(spec, seed, start_ray)
