"""A user's scikit-learn estimator or pipeline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import cloudpickle
import numpy as np
import pandas as pd
from sklearn.base import clone

from tabdoor_ray.data.dataset import Dataset
from tabdoor_ray.data.overlay import Overlay
from tabdoor_ray.models.model import Model, Prediction, Worker


@dataclass(frozen=True)
class Fitted:
    estimator: Any
    dataset: Dataset

    def predict(self, x: np.ndarray) -> Prediction:
        frame, labels = self.dataset.frame(x), pd.Index(self.dataset.classes)
        classes = labels.get_indexer(np.ravel(self.estimator.predict(frame)))
        if not hasattr(self.estimator, "predict_proba"):
            return Prediction(np.eye(len(labels))[classes], classes)
        scores = np.zeros((len(x), len(labels)))
        scores[:, labels.get_indexer(self.estimator.classes_)] = self.estimator.predict_proba(frame)
        return Prediction(scores, classes)


class Estimator(Model):
    """Cloned and seeded for each run, and fitted on the poisoned training rows as a data frame."""

    name: ClassVar = "estimator"

    pickled: bytes
    title: str
    source: str

    @classmethod
    def wrap(cls, estimator: Any, title: str, source: str, settings: Mapping[str, Any]) -> Self:
        pickled = cloudpickle.dumps(clone(estimator).set_params(**settings))
        return cls(pickled=pickled, title=title, source=source)

    def train(self, overlays: Sequence[Overlay], worker: Worker) -> list[Fitted]:
        return [self._fit(overlay) for overlay in overlays]

    def shown_name(self) -> str:
        return self.title

    def key(self) -> Any:
        return self.source

    def _fit(self, overlay: Overlay) -> Fitted:
        dataset, estimator = overlay.dataset, cloudpickle.loads(self.pickled)
        seeded = [name for name in estimator.get_params() if name.endswith("random_state")]
        estimator.set_params(**dict.fromkeys(seeded, overlay.seed))
        x, y = overlay.take(overlay.train_ids(), np.float64)
        labels = pd.Series(pd.Index(dataset.classes).take(y), name=dataset.label)
        estimator.fit(dataset.frame(x), labels)
        return Fitted(estimator, dataset)
