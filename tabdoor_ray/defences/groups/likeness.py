"""How much each row looks like each class, by all of its cells but a few."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache

import numpy as np
import scipy  # loads `optimize` on first use, which spares each worker a second

from tabdoor_ray.data.column import Column
from tabdoor_ray.defences.groups.bins import binned

_SAMPLE = 30_000  # the rows that are fitted
_POOL = 10_000
_MOST_BINS = 640  # of all columns together; a wider table keeps those that tell most
_FOLDS, _RIDGE = 5, 20.0
_REFERENCE, _STEPS = 2500, 24  # the rows on each side, and the steps, of a calibration
_CHUNK = 1 << 15

Hidden = tuple[int, ...]  # positions of columns


class Likeness:
    """A ridge regression of each class on the columns' bins, which scores each row out of fold.

    It is linear, so a fit without some columns follows from the whole one, and needs no training.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        cells_of: Callable[[int], np.ndarray],
        y: np.ndarray,
        generator: np.random.Generator,
    ) -> None:
        self._y, self._class_rows = y, np.bincount(y)
        self._order = generator.permutation(len(y))
        self.sample = self._order[:_SAMPLE]  # row ids, in random order
        self._folds = np.empty(len(y), np.intp)
        self._folds[self._order] = np.arange(len(y)) % _FOLDS

        codes = [
            binned(cells := cells_of(j), cells[self.sample], column.kind == "category")
            for j, column in enumerate(columns)
        ]
        self.most_telling = _most_telling([each[self.sample] for each in codes], y[self.sample])
        self.kept = np.sort(self.most_telling)  # the columns that are fitted
        self.codes = np.stack([codes[j] for j in self.kept], axis=1)  # (rows, kept)
        self.is_ordered = np.array([columns[j].kind != "category" for j in self.kept.tolist()])
        sizes = self.codes.max(axis=0).astype(np.intp) + 1
        self.starts = sizes.cumsum() - sizes  # of each kept column's bins, among all bins
        self.owners = np.repeat(self.kept, sizes)  # each bin's column
        self._fit()
        self._calibration = lru_cache(maxsize=256)(self._calibrate)
        self._references: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def chances(self, ids: np.ndarray, target: int, hidden: Hidden) -> np.ndarray:
        """Return the probability that rows like these have a class, with some columns unseen."""
        weights, scores, shares = self._calibration(target, hidden)
        return np.interp(self._scores(ids, weights), scores, shares)

    @cached_property
    def own(self) -> np.ndarray:
        """Each row's probability of its own class, with no column hidden."""
        chances = np.empty(len(self._y))
        for target in np.flatnonzero(self._class_rows).tolist():
            ids = np.flatnonzero(self._y == target)
            chances[ids] = self.chances(ids, target, ())
        return chances

    @cached_property
    def pool(self) -> tuple[np.ndarray, np.ndarray]:
        """The ids of some rows among which to seek another's nearest, and their `one_hot`."""
        return self.sample[:_POOL], self.one_hot(self.sample[:_POOL])

    def one_hot(self, ids: np.ndarray) -> np.ndarray:
        """Return (ids, bins), with a 1 in each row's bins."""
        marks = np.zeros((len(ids), len(self.owners)), np.float32)
        np.put_along_axis(marks, self.codes[ids] + self.starts, 1, axis=1)
        return marks

    def _fit(self) -> None:
        grams, moments, classes = [], [], np.arange(len(self._class_rows))
        for fold in range(_FOLDS):
            x = self.one_hot(ids := self.sample[fold::_FOLDS])
            grams.append(x.T @ x)  # counts, which are exact in any order of adding
            moments.append(x.T @ (self._y[ids, None] == classes).astype(np.float32))
        gram, moment = np.array(grams, np.float64), np.array(moments, np.float64)
        gram, moment = gram.sum(axis=0) - gram, moment.sum(axis=0) - moment
        # Centring on the whole table's shares leaves no fold with a mean of its own.
        moment -= np.einsum("fbb->fb", gram)[:, :, None] * self._class_rows / len(self._y)
        self._inverse = np.linalg.inv(gram + _RIDGE * np.eye(len(self.owners)))
        self._weights = self._inverse @ moment  # (folds, bins, classes)

    def _scores(self, ids: np.ndarray, weights: np.ndarray) -> np.ndarray:
        scores = np.empty(len(ids))
        for at in range(0, len(ids), _CHUNK):
            some = ids[at : at + _CHUNK]
            bins = self.codes[some] + self.starts + self._folds[some, None] * len(self.owners)
            scores[at : at + _CHUNK] = weights.take(bins).sum(axis=1)
        return scores

    def _calibrate(self, target: int, hidden: Hidden) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the weights without some columns, and the class's share at some rising scores."""
        weights, gone = self._weights[:, :, target], np.flatnonzero(np.isin(self.owners, hidden))
        across = self._inverse[:, :, gone]
        shift = across @ np.linalg.solve(across[:, gone], weights[:, gone, None])
        weights = (weights - shift[:, :, 0]).round(9)

        ids, stands_for = self._reference(target)
        scores = self._scores(ids, weights)
        order = scores.argsort()
        scores, is_target, stands_for = (
            scores[order],
            self._y[ids[order]] == target,
            stands_for[order],
        )
        cuts = np.arange(0, len(ids), max(len(ids) // _STEPS, 30))[:_STEPS]
        cuts = np.unique(scores.searchsorted(scores[cuts]))
        rows, hits = (np.add.reduceat(each, cuts) for each in (stands_for, stands_for * is_target))
        steps = scipy.optimize.isotonic_regression(hits / rows, weights=rows).blocks[:-1]
        middles = np.add.reduceat(scores * stands_for, cuts[steps])
        rows, hits = np.add.reduceat(rows, steps), np.add.reduceat(hits, steps)
        # One more row of each side keeps a share off 0 and 1.
        one_hit, one_other = (stands_for[side].max(initial=1) for side in (is_target, ~is_target))
        return weights, middles / rows, (hits + one_hit) / (rows + one_hit + one_other)

    def _reference(self, target: int) -> tuple[np.ndarray, np.ndarray]:
        """Return some rows of a class and of the others, and how many rows each stands for."""
        if target not in self._references:
            is_target = self._y[self._order] == target
            sides = [self._order[side] for side in (is_target, ~is_target) if side.any()]
            ids = [side[:_REFERENCE] for side in sides]
            each = [len(side) / len(some) for side, some in zip(sides, ids, strict=True)]
            self._references[target] = np.concatenate(ids), np.repeat(each, list(map(len, ids)))
        return self._references[target]


def _most_telling(codes: Sequence[np.ndarray], y: np.ndarray) -> list[int]:
    """Return the columns whose bins differ most between classes, as many as there is room for."""
    classes, fits, sizes = int(y.max()) + 1, [], []
    for each in codes:
        sizes.append(size := int(each.max()) + 1)
        flat = np.bincount(each.astype(np.intp) * classes + y, minlength=size * classes)
        counts = flat.reshape(size, classes)
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(y)
        fits.append(((counts - expected) ** 2 / (expected + 1)).sum())
    order = np.argsort(-np.array(fits), kind="stable")
    return order[np.array(sizes)[order].cumsum() <= _MOST_BINS].tolist()
