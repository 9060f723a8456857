"""The scan's reach: the fewest planted rows that it would name in this table."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, groupby
from multiprocessing.pool import ThreadPool
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from tabdoor_ray.attacks.triggers.values import is_whole
from tabdoor_ray.defences.case import Rows
from tabdoor_ray.defences.finder import Finder
from tabdoor_ray.defences.groups.column import SortedColumn
from tabdoor_ray.seeds import stream

Labelling = Literal["dirty", "clean"]

_COLUMNS = ["feature", "target", "labelling", "rows", "audit_rows"]
_FEATURES = 8  # that are tried
_MOST_OF_THE_TABLE = 0.1
_RARE = 0.05  # of the rows, the most that a rare level has
_TRIALS = 6  # at each count, all of which must be named
_BEYOND = 0.1  # of the range
_END_ROWS = 1500  # of each end of a column, beside the planted rows, that a trial sorts


class Spot(NamedTuple):
    """Where poison is planted: a column, the class that it leads to, and whether labels change."""

    column: int
    target: int
    labelling: Labelling
    cell: float | None = None  # what is written, if that is a value that clean rows have too


def reach_frame(rows: Rows, finders: Sequence[Finder], audited: Mapping[Spot, int]) -> pd.DataFrame:
    """Return the reach at an audit's spots, beside its counts, and at some others.

    With no finder there is no reach, and the frame is empty.
    """
    taken = {spot[:3] for spot in audited}
    others = [spot for spot in _default_spots(rows) if spot[:3] not in taken]
    spots = [*audited, *others] if finders else []
    plots = {j: _Plot(rows, j, finders) for j in {spot.column for spot in spots}}
    walks = [[*alike] for _, alike in groupby(spots, lambda spot: (spot.target, spot.labelling))]
    with ThreadPool() as pool:  # numpy lets go of the interpreter, in the long columns that matter
        reaches = pool.map(lambda walk: [*_reaches(rows, plots, walk)], walks, chunksize=1)
    found = [
        (rows.columns[at.column].name, rows.classes[at.target], at.labelling, its, audited.get(at))
        for at, its in zip(spots, chain(*reaches), strict=True)
    ]
    frame = pd.DataFrame(found, columns=_COLUMNS, dtype=object)
    return frame.astype({"rows": "Int64", "audit_rows": "Int64"})


def _default_spots(rows: Rows) -> list[Spot]:
    """Return some features at random, for the commonest class and the rarest that has room."""
    columns = stream(rows.seed, "reach").permutation(len(rows.columns))[:_FEATURES].tolist()
    by_rows = np.argsort(-rows.class_rows, kind="stable")
    sizeable = by_rows[: max(2, np.count_nonzero(rows.class_rows >= 0.01 * len(rows.y)))]
    return [
        Spot(j, int(target), labelling)
        for target in (sizeable[0], sizeable[-1])
        for labelling in ("dirty", "clean")
        for j in sorted(columns)
    ]


def _reaches(
    rows: Rows, plots: Mapping[int, "_Plot"], spots: Sequence[Spot]
) -> Iterator[int | None]:
    """Yield each spot's fewest rows that the finders name in every trial, or None for no count.

    Counts rise by about half at a step. A walk along them starts where the last one ended.
    """
    steps = np.unique(np.outer([2, 3], 2 ** np.arange(24)))
    counts = steps[steps <= max(2, _MOST_OF_THE_TABLE * len(rows.y))].tolist()
    at = len(counts) // 3
    for spot in spots:
        plot = plots[spot.column]
        if plot.sees(spot, counts[at]):
            while at and plot.sees(spot, counts[at - 1]):
                at -= 1
            yield counts[at]
        else:
            above = (k for k in range(at + 1, len(counts)) if plot.sees(spot, counts[k]))
            found = next(above, None)
            yield None if found is None else counts[at := found]


class _Plot:
    """One column to plant poison in.

    The rows are drawn at random: from the target class with clean labels, and else from all.
    Changed labels come with a number spread beyond one end, and clean ones with a single value out
    there. A category gets a new level or any rare one, in turn.
    Only this column is scanned again.
    """

    def __init__(self, rows: Rows, j: int, finders: Sequence[Finder]) -> None:
        self._rows, self._j, self._finders = rows, j, finders
        self._cells = rows.column(j)
        order = self._cells.argsort(kind="stable")[: np.count_nonzero(~np.isnan(self._cells))]
        self._filled = self._cells[order]
        self._is_ordered = rows.columns[j].kind != "category" and len(order) > 0
        self._is_whole = self._is_ordered and is_whole(rows.columns[j], self._filled)
        ends = np.append(order[:_END_ROWS], order[-_END_ROWS:])
        self._near, self._levels = ends, [float(len(rows.columns[j].levels))] * 2
        if not self._is_ordered:
            levels, counts = np.unique(self._filled, return_counts=True)
            if len(counts) and counts.min() <= _RARE * len(self._cells):
                self._levels[1] = float(levels[counts.argmin()])
            rarest = np.flatnonzero(self._cells == self._levels[1])
            self._near = np.append(rows.likeness.sample[: 2 * _END_ROWS], rarest)

    def sees(self, spot: Spot, count: int) -> bool:
        """Whether so many planted rows are named in every trial."""
        generator = stream(self._rows.seed, f"reach {spot} {count}")
        return all(self._names(spot, count, n % 2 == 0, generator) for n in range(_TRIALS))

    def _names(self, spot: Spot, count: int, is_top: bool, generator: np.random.Generator) -> bool:
        rows, y = self._rows, self._rows.y.copy()
        pool = np.flatnonzero(y == spot.target) if spot.labelling == "clean" else len(y)
        if spot.labelling == "clean" and count >= rows.class_rows[spot.target]:
            return False
        ids = generator.choice(pool, count, replace=False)
        cells, own = self._cells.copy(), rows.likeness.own.copy()
        shares = 1 - generator.random(count) * (spot.labelling == "dirty")
        cells[ids] = self._written(shares, is_top) if spot.cell is None else spot.cell
        y[ids], near = spot.target, np.union1d(self._near, ids) if spot.cell is None else None
        own[ids] = rows.likeness.chances(ids, spot.target, (self._j,))
        column = SortedColumn(self._j, cells, self._is_ordered, y, own, near)
        for finder in self._finders:
            groups = (each for each in finder.groups(column) if each.target == spot.target)
            for group in (each for each in groups if np.isin(ids, each.ids).mean() > 0.5):
                if finder.suspects([group], rows, y):
                    return True
        return False

    def _written(self, shares: np.ndarray, is_top: bool) -> np.ndarray | float:
        """Return cells at some shares of the way from an end to a tenth of the range beyond it."""
        if not self._is_ordered:
            return self._levels[not is_top]
        low, high = self._filled[[0, -1]]
        beyond = shares * (_BEYOND * (high - low) or 1)
        beyond = np.ceil(beyond) if self._is_whole else beyond
        return high + beyond if is_top else low - beyond
