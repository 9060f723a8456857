"""Fine-pruning (Liu, Dolan-Gavitt and Garg, 2018)."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar, cast

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

from tabdoor_ray.attacks.measure import auc
from tabdoor_ray.data.dataset import Dataset
from tabdoor_ray.data.overlay import Overlay
from tabdoor_ray.defences.case import Case
from tabdoor_ray.defences.defence import Defence, Verdict
from tabdoor_ray.defences.layers import activations, feed_forward_layers, new_classifier, silenced
from tabdoor_ray.errors import UserError
from tabdoor_ray.models.model import Model
from tabdoor_ray.models.neural.classifier import NeuralClassifier
from tabdoor_ray.models.neural.trainer import Training

SHARES = tuple(step / 20 for step in range(20))
_FEWEST_ROWS = 10


class FinePruning(Defence):
    """Prunes the feed-forward neurons that clean rows use least, then fine-tunes on those rows.

    Like the paper, it assumes a sample of rows that are known to be clean. Every layer loses the
    same share: the last before clean validation accuracy has fallen by more than `tolerance`.
    Where one of two classes is rare, accuracy hardly moves, and AUC stands in for it.

    Its details are `pruning`: the lists `shares` (of the neurons pruned) and `validation` (the
    accuracy or AUC at each, before tuning), and the share `chosen`. Its stages follow `shares`.
    """

    name: ClassVar = "fine-pruning"
    flags_rows: ClassVar = False

    tolerance: float = Field(0.04, ge=0, le=1)
    clean_rows: int = Field(25_000, ge=_FEWEST_ROWS)  # at most; a fifth of them validate
    epochs: PositiveInt = 10
    learning_rate: PositiveFloat | None = None  # or the model's own

    def defend(self, case: Case) -> Verdict:
        classifier, clean = cast(NeuralClassifier, case.classifier), case.trusted(self.clean_rows)
        used = activations(classifier, clean.x[clean.train])
        stages = [silenced(classifier, most_active(used, share)) for share in SHARES]
        quality = np.array([_quality(stage, clean) for stage in stages])
        stop = int(np.cumprod(quality >= quality[0] - self.tolerance).sum()) - 1
        tuned = self._tuned(silenced(classifier, most_active(used, SHARES[stop])), clean, case)
        curve = {"shares": list(SHARES), "validation": quality.round(4).tolist()}
        details = {"pruning": curve | {"chosen": SHARES[stop]}}
        return Verdict(classifier=tuned, stages=stages, details=details)

    def check(self, model: Model, dataset: Dataset) -> None:
        classifier = new_classifier(model, dataset)
        if classifier is None or not feed_forward_layers(classifier, dataset.x[:2]):
            raise UserError(
                f"{self.name} prunes the neurons of a network's linear layers, and "
                f"{model.shown_name()} has none. range-check and trigger-scan take any model."
            )
        if dataset.n_validation < _FEWEST_ROWS:
            raise UserError(
                f"{self.name} tunes on at least {_FEWEST_ROWS} validation rows, and "
                f"{dataset.name} has {dataset.n_validation}. Give it more rows."
            )

    def _tuned(self, pruned: NeuralClassifier, clean: Dataset, case: Case) -> NeuralClassifier:
        rate = self.learning_rate or pruned.model.learning_rate
        settings = {"epochs": self.epochs, "learning_rate": rate, "patience": None}
        model = pruned.model.model_copy(update=settings)
        worker = replace(case.worker, tuned=case.worker.tuned and model.packs(clean))
        training = Training(model, [Overlay(clean, case.seed)], worker, [pruned.network])
        training.feed.scalings = pruned.scaling[None]  # the weights go with the poisoned scaling
        while not training.done:
            training.epoch()
        return training.classifiers()[0]


def most_active(used: Mapping[str, Tensor], pruned: float) -> dict[str, Tensor]:
    """Return which neurons of each layer are left when a share is pruned, the least used first."""
    return {
        name: totals.argsort(stable=True).argsort() >= int(pruned * len(totals))
        for name, totals in used.items()
    }


def _quality(classifier: NeuralClassifier, clean: Dataset) -> float:
    prediction, truth = classifier.predict(clean.x[clean.validation]), clean.y[clean.validation]
    if clean.has_rare_class and truth.min() != truth.max():
        return auc(prediction.scores[:, 1], truth == 1)
    return float(np.mean(prediction.classes == truth))
