"""What a results folder says of a dataset. That is never a row of it."""

from collections.abc import Collection

from tabdoor_ray.data.dataset import Dataset
from tabdoor_ray.results.files import Record


def described(dataset: Dataset, attacked: Collection[int]) -> Record:
    """`attacked` holds the positions of the columns that some trigger writes to."""
    return {
        "fingerprint": dataset.fingerprint,
        "label": dataset.label,
        "target": dataset.classes[dataset.target],
        "classes": dataset.classes,
        "columns": len(dataset.columns),
        "train_rows": dataset.n_train,
        "validation_rows": dataset.n_validation,
        "test_rows": len(dataset.y) - dataset.test.start,
    }
