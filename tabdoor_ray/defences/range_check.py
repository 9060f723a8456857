"""What a practitioner tries first: isolated extreme values, and repeated exact ones."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from pydantic import Field
from scipy.special import xlogy

from tabdoor_ray.defences.case import Case
from tabdoor_ray.defences.defence import Defence, Flags, Verdict
from tabdoor_ray.defences.suspect import Suspect, could_be_poison

_OUTERMOST = 10  # the distinct values at each end of a column that can be isolated
_COMMONEST = 200  # the values of a column whose labels are tested
_NEIGHBOURS = 200  # the fewest rows on each side that a value's labels are compared with
_PURE = 0.9  # the share of one class among the rows of an isolated value
_PILE = 5  # how many times its neighbour's rows make an isolated value a suspect


class RangeCheck(Defence):
    """Needs no model. It reads numbers and dates; a gap in a column counts as one more value.

    A value is isolated if an empty stretch of `gap` of the column's range cuts it off, and its
    rows share a class. A repeated value is suspect if one class has `odds` times the odds there
    that it has on either side, which chance gives for a table with probability about `alpha`.
    """

    name: ClassVar = "range-check"

    gap: float = Field(0.04, gt=0, lt=1)
    odds: float = Field(10.0, ge=1)
    alpha: float = Field(0.01, gt=0, lt=1)

    def defend(self, case: Case) -> Verdict:
        scores, suspects = np.zeros(len(case.y)), []
        numeric = [j for j, column in enumerate(case.columns) if column.kind != "category"]
        for j in numeric:
            for group, is_suspect in self._groups(case, j, len(numeric)):
                scores[group.rows] = np.maximum(scores[group.rows], 1 + group.strength)
                suspects += [group] * is_suspect
        suspects.sort(key=lambda suspect: -suspect.strength)
        return Verdict(Flags(scores, scores > 0), suspects=suspects)

    def _groups(self, case: Case, j: int, columns: int) -> Iterator[tuple[Suspect, bool]]:
        """Yield the flagged values of a column, and whether each is more than a stray outlier."""
        cells = case.column(j)
        order = np.argsort(cells)
        values, starts, counts = np.unique(cells[order], return_index=True, return_counts=True)
        y, isolated = case.y[order], self._isolated(values)
        repeated = np.flatnonzero(counts > 1)
        commonest = repeated[np.argsort(-counts[repeated], kind="stable")[:_COMMONEST]]
        for rank, place in enumerate(dict.fromkeys([*commonest, *isolated]), start=1):
            start, stop = starts[place], starts[place] + counts[place]
            here = np.bincount(y[start:stop], minlength=len(case.classes))
            evidence = self._evidence(here, y, start, stop)
            target = int(evidence.argmax())
            # The commoner a value, the more of `alpha` its test gets.
            is_suspect = evidence[target] > np.log(rank * columns * len(here) / self.alpha)
            strength = float(evidence[target])
            if place in isolated and here.max() >= _PURE * counts[place]:
                target, pile = int(here.argmax()), counts[place] / counts[isolated[place]]
                strength += here[target] * np.log(max(pile, 1))
                is_suspect |= pile >= _PILE
            elif not is_suspect:
                continue
            if could_be_poison(here[target], target, case.class_rows):
                rows = np.sort(order[start:stop][y[start:stop] == target])
                value = float(values[place])
                yield Suspect((j,), (value,), target, rows, float(strength)), bool(is_suspect)

    def _isolated(self, values: np.ndarray) -> dict[int, int]:
        """Map the places of the isolated among sorted distinct values to their inner neighbours."""
        filled = values[~np.isnan(values)].astype(np.float64)
        if len(filled) < 3:
            return {}
        steps, last = np.diff(filled), len(filled) - 1
        wide = (steps >= self.gap * (filled[-1] - filled[0])) & (steps >= 2 * np.median(steps))
        reach = min(_OUTERMOST, len(steps) // 2)
        low = {n: n + 1 for n in range(reach) if wide[n:reach].any()}
        return low | {last - n: last - n - 1 for n in range(reach) if wide[::-1][n:reach].any()}

    def _evidence(self, here: np.ndarray, y: np.ndarray, start: int, stop: int) -> np.ndarray:
        """Return each class's log-likelihood ratio against the side that is most like the value."""
        reach = max(_NEIGHBOURS, stop - start)
        sides = [side for side in (y[max(start - reach, 0) : start], y[stop:][:reach]) if len(side)]
        ratios = [np.zeros(len(here))] * (not sides)
        for side in sides:
            near = np.bincount(side, minlength=len(here))
            stands_out = _odds(here) >= self.odds * _odds(near)
            ratios.append(stands_out * (_fit(here) + _fit(near) - _fit(here + near)))
        return np.min(ratios, axis=0)


def _odds(counts: np.ndarray) -> np.ndarray:
    return (counts + 0.5) / (counts.sum() - counts + 0.5)


def _fit(counts: np.ndarray) -> np.ndarray:
    """Return the log-likelihood of each class against the rest, at its own share."""
    total = counts.sum()
    return xlogy(counts, counts / total) + xlogy(total - counts, 1 - counts / total)
