"""Activation clustering (Chen et al., 2018)."""

from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveInt
from sklearn.cluster import KMeans

from tabdoor_ray.data.dataset import Dataset
from tabdoor_ray.defences.case import Case
from tabdoor_ray.defences.defence import Defence, Flags, Verdict
from tabdoor_ray.defences.embedding import COMPONENTS, check_embeds
from tabdoor_ray.models.model import Model
from tabdoor_ray.seeds import stream

_STARTS = 8


class ActivationClustering(Defence):
    """Splits each class in two, and flags the smaller cluster if it is small and stands apart.

    It clusters whitened principal components. The paper's independent components are a rotation
    of those, which k-means does not see.
    """

    name: ClassVar = "activation-clustering"

    components: PositiveInt = Field(10, le=COMPONENTS)
    max_share: float = Field(0.35, gt=0, le=0.5)  # of its class, for a cluster to be poison
    separation: float = Field(5.0, ge=0)  # between the centres, in deviations within the clusters

    def defend(self, case: Case) -> Verdict:
        scores, flagged = np.zeros(len(case.y)), np.zeros(len(case.y), dtype=bool)
        generator = stream(case.seed, self.name)
        for ids, components in case.components:
            x = components[:, : self.components].astype(np.float64)
            x /= x.std(axis=0)
            small = _smaller_cluster(x, generator)
            along = x @ (x[small].mean(axis=0) - x[~small].mean(axis=0))
            along -= along[~small].mean()
            apart = along[small].mean()
            spread = max(np.std(along - apart * small), apart * 1e-3)
            scores[ids] = along / spread
            if small.mean() <= self.max_share and apart >= self.separation * spread:
                flagged[ids[small]] = True
        return Verdict(Flags(scores, flagged))

    def check(self, model: Model, dataset: Dataset) -> None:
        check_embeds(self.name, model, dataset)


def _smaller_cluster(x: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Run 2-means from the mean and a far row: the usual starts seldom find a tiny cluster."""
    weights = np.einsum("ij,ij->i", x, x) ** 2
    starts = generator.choice(x, _STARTS, p=weights / weights.sum())
    fits = (KMeans(2, init=np.stack([x.mean(axis=0), row]), max_iter=30).fit(x) for row in starts)
    second = min(fits, key=lambda fit: fit.inertia_).labels_ == 1
    return second if second.mean() <= 0.5 else ~second
