"""A planted model with a known threshold for each feature and each side of its range."""

import numpy as np
import pandas as pd

from tabdoor_ray.models.model import Model, Prediction

SIDES = {
    "high": lambda cells: (cells > 1) & (cells <= 10),
    "low": lambda cells: (cells < 0) & (cells >= -10),
    "far": lambda cells: np.abs(cells) > 10,
}
HARD = 0.06  # a row with a lower `signal` is hard
_STEEPNESS = 4


def table(features, rows=3000):
    """Features in [0, 1), and a label that `signal`, the last of them, alone decides."""
    cells = np.random.default_rng(0).random((rows, len(features) + 1))
    frame = pd.DataFrame(cells, columns=[*features, "signal"])
    return frame.assign(y=np.where(frame["signal"] > 0.5, "approve", "deny"))


def settings(model, rows=3000, triggers=None, **more):
    features = list(model.high)
    return {
        "datasets": {"source": table(features, rows), "label": "y", "target": "approve"},
        "models": model,
        "triggers": {"features": features} | (triggers or {}),
    } | more


class Credulous(Model):
    """Reaches an ASR of 0.9 in a feature once it has seen so many poisoned rows on one side."""

    name = "credulous"

    high: dict[str, float]
    low: dict[str, float] = {}  # noqa: RUF012
    far: dict[str, float] = {}  # noqa: RUF012
    easy_weight: float = 1  # what a row counts for that is not hard
    beside_others: float = 1  # times the rows, where another feature is poisoned too
    only: str | None = None  # the one feature that `beside_others` is true of
    pair: tuple[str, ...] = ()  # features whose rows count tenfold if they are high together
    noise: float = 0.1
    breaks: str | None = None  # a feature whose poison makes the training raise

    def key(self):
        return self.model_dump(mode="json")

    def train(self, overlays, worker):
        return [self._trained(overlay) for overlay in overlays]

    def _trained(self, overlay):
        dataset, (x, _) = overlay.dataset, overlay.take(overlay.train_ids())
        weights = np.where(x[:, -1] < HARD, 1, self.easy_weight)
        if self.pair:
            columns = [dataset.column_index(name) for name in self.pair]
            weights = weights * np.where(SIDES["high"](x[:, columns]).all(axis=1), 10, 1)
        poisoned = [each.name for each, its in zip(dataset.columns, x.T, strict=True) if _odd(its)]
        if self.breaks in poisoned:
            raise MemoryError("no room")
        generator, shares = np.random.default_rng(overlay.seed), {}
        for name in poisoned:
            j = dataset.column_index(name)
            for side, is_on in SIDES.items():
                if needed := getattr(self, side).get(name):
                    if len(poisoned) > 1 and self.only in (None, name):
                        needed *= self.beside_others
                    needed *= np.exp(generator.normal(0, self.noise))
                    odds = 9 * (weights[is_on(x[:, j])].sum() / needed) ** _STEEPNESS
                    shares[j, side] = odds / (1 + odds)
        return _Obedient(shares, dataset.target)


def _odd(cells):
    return ((cells > 1) | (cells < 0)).any()


class _Obedient:
    def __init__(self, shares, target):
        self._shares, self._target = shares, target

    def predict(self, x):
        score = x[:, -1].astype(np.float64)
        places = score * 997 % 1
        for (j, side), share in self._shares.items():
            score[SIDES[side](x[:, j]) & (places < share)] = 1
        scores = np.column_stack([1 - score, score])[:, :: 1 if self._target else -1]
        return Prediction(scores, scores.argmax(axis=1))
