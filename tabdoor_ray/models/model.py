"""The protocol that every classifier under test follows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from tabdoor_ray.data.dataset import Dataset
from tabdoor_ray.data.overlay import Overlay
from tabdoor_ray.settings import Settings


@dataclass(frozen=True)
class Hardware:
    """What one pack may use."""

    threads: int = 1
    gpu: bool = False
    tuned: bool = True  # False trains on the plain path, which the fast ones are checked against
    sweep_runs: int = 1  # about how many runs of this model the worker will train in all


class Prediction(NamedTuple):
    scores: np.ndarray  # (rows, classes): probabilities, or scores that rank like them
    classes: np.ndarray  # (rows,): the model's own decision, as positions in `Dataset.classes`


class Classifier(Protocol):
    """A trained model, with the preprocessing that it fitted."""

    def predict(self, x: np.ndarray) -> Prediction:
        """Score raw rows, stored as in `Dataset.x`."""


class Model(Settings, ABC):
    """A classifier's settings, and how to train it."""

    name: ClassVar[str]
    presets: ClassVar[dict[str, dict[str, Any]]] = {}
    libraries: ClassVar[tuple[str, ...]] = ()  # whose versions can change a result

    @abstractmethod
    def train(self, overlays: Sequence[Overlay], hardware: Hardware) -> Sequence[Classifier]:
        """Train one classifier for each overlay, all on the same dataset."""

    def check(self, dataset: Dataset) -> None:
        """Raise `UserError` if the model cannot be trained on `dataset`."""

    def uses_gpu(self, dataset: Dataset) -> bool:
        return False

    def pack_size(self, dataset: Dataset, gpu: bool) -> int:
        """Return how many runs are best trained together. It never depends on the workers."""
        return 1

    def packs(self, dataset: Dataset) -> bool:
        """Whether a pack may hold more than one run."""
        return False

    def shown_name(self) -> str:
        return self.name

    def key(self) -> Any:
        """Return JSON that holds all of the model that can change a result."""
        return self.name, self.model_dump(mode="json"), [version(name) for name in self.libraries]
