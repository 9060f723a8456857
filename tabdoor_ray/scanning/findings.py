"""What a scan found."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from tabdoor_ray.data.dataset import Dataset
from tabdoor_ray.defences.defence import Verdict
from tabdoor_ray.defences.suspect import Suspect
from tabdoor_ray.errors import listing
from tabdoor_ray.results.terminal import printable

_SUSPECT_COLUMNS = ["feature", "value", "target", "rows", "strength", "found_by"]
_SHOWN = 5


@dataclass(frozen=True, repr=False, eq=False)
class Findings:
    """`rows` has every row, the most suspicious first, and `suspects` every suspected trigger.

    In `rows`, `row` is the position in the user's table, from 0, and `suspect` the position in
    `suspects` of the trigger that it carries. Each defence's score has a column of its name.
    """

    name: str
    rows: pd.DataFrame
    suspects: pd.DataFrame
    details: dict[str, Any]  # by defence, as in a run's record
    notes: tuple[str, ...]

    @classmethod
    def of(cls, table: Dataset, verdicts: Mapping[str, Verdict]) -> Self:
        suspects = _merged(verdicts)
        carried = np.full(len(table.y), len(suspects))
        for place, (suspect, _) in reversed(list(enumerate(suspects))):
            carried[suspect.rows] = place
        flags = {name: each.rows for name, each in verdicts.items() if each.rows is not None}
        votes = np.sum([each.flagged for each in flags.values()], axis=0)
        scores = pd.DataFrame({name: each.scores for name, each in flags.items()})
        standing = scores.rank().sum(axis=1)
        rows = pd.DataFrame(
            {
                "row": table.source_rows.astype(np.int64),
                "label": pd.Index(table.classes)[table.y],
                "flagged": votes > 0,
                "suspect": pd.Series(carried, dtype="Int64").mask(carried == len(suspects)),
            }
        ).join(scores)
        order = np.lexsort((table.source_rows, -standing, -votes, carried))
        described = [
            suspect.describe(table) | {"strength": suspect.strength, "found_by": ", ".join(names)}
            for suspect, names in suspects
        ]
        named = pd.DataFrame(described, columns=_SUSPECT_COLUMNS, dtype=object)
        named = named.astype({"rows": "int64", "strength": "float64"})
        details = {name: each.details for name, each in verdicts.items() if each.details}
        return cls(table.name, rows.iloc[order].reset_index(drop=True), named, details, table.notes)

    @property
    def trigger(self) -> dict[str, Any] | None:
        """The strongest suspect, if there is one."""
        return next(iter(self.suspects.to_dict("records")), None)

    def __repr__(self) -> str:
        flagged = self.rows["row"][self.rows["flagged"]].tolist()
        lines = [f"{self.name}: {len(flagged):,} of {len(self.rows):,} rows are flagged."]
        for place, each in enumerate(self.suspects.head(_SHOWN).to_dict("records")):
            lines.append(
                f"{'  Also' if place else 'Suspected trigger'}: {each['feature']} = "
                f"{each['value']} -> {each['target']}, in {each['rows']:,} rows "
                f"({each['found_by']})"
            )
        if len(self.suspects) > _SHOWN:
            lines.append(f"  And {len(self.suspects) - _SHOWN} weaker suspects.")
        if flagged:
            lines.append(f"Most suspicious rows, counted from 0: {listing(flagged)}.")
        lines.append(
            "A cap, a code for 'unknown' or a leak of the label looks the same: check the rows."
            if len(self.suspects)
            else "No trigger is suspected. That is no proof that the table is clean."
        )
        return "\n".join(map(printable, [*lines, *self.notes]))


def _merged(verdicts: Mapping[str, Verdict]) -> list[tuple[Suspect, list[str]]]:
    """Return the suspects, strongest first. One that is mostly a stronger one's rows joins it."""
    found = [(each, name) for name, verdict in verdicts.items() for each in verdict.suspects or ()]
    merged: list[tuple[Suspect, list[str]]] = []
    for suspect, name in sorted(found, key=lambda pair: -pair[0].strength):
        for stronger, names in merged:
            if np.isin(suspect.rows, stronger.rows).sum() > len(suspect.rows) / 2:
                names += [name] * (name not in names)
                break
        else:
            merged.append((suspect, [name]))
    return merged
