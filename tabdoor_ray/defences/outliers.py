"""What the defences that look for outliers in a model's embedding have in common."""

from abc import abstractmethod

import numpy as np
from pydantic import Field

from tabdoor_ray.attacks.poison import rows_at
from tabdoor_ray.data.dataset import Dataset
from tabdoor_ray.defences.case import Case
from tabdoor_ray.defences.defence import Defence, Flags, Verdict
from tabdoor_ray.defences.embedding import check_embeds
from tabdoor_ray.models.model import Model

_LEAST_MEDIAN = 0.01


class OutlierDefence(Defence):
    """Scores each class apart, in units of its median score, then flags the highest scores of all.

    It flags the `budget` share of the rows: so many false alarms on clean data, and never more.
    Classes share that budget, because the poison is all in one of them.
    """

    budget: float = Field(0.02, gt=0, le=0.5)

    @abstractmethod
    def scores(self, components: np.ndarray) -> np.ndarray:
        """Score one class's (rows, principal components), with no score under zero."""

    def defend(self, case: Case) -> Verdict:
        scores = np.zeros(len(case.y))
        for ids, components in case.components:
            own = self.scores(components.astype(np.float64))
            scores[ids] = own / typical(own)
        return Verdict(within_budget(scores, self.budget))

    def check(self, model: Model, dataset: Dataset) -> None:
        check_embeds(self.name, model, dataset)


def typical(squares: np.ndarray) -> np.ndarray:
    """Return each column's median, or where most rows are alike, a small part of its mean."""
    return np.maximum(np.median(squares, axis=0), _LEAST_MEDIAN * squares.mean(axis=0))


def within_budget(scores: np.ndarray, budget: float) -> Flags:
    """Flag the highest scores. Rows that tie across the limit all stay."""
    highest_kept = len(scores) - 1 - rows_at(budget, len(scores))
    return Flags(scores, scores > np.partition(scores, highest_kept)[highest_kept])
