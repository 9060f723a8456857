"""Tabdoor's reverse engineering, with combinations of features and a decision."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from tabdoor_ray.data.dataset import CHUNK_CELLS
from tabdoor_ray.defences.candidates import Cells, combinations_of, values_of
from tabdoor_ray.defences.carriers import Carriers
from tabdoor_ray.defences.case import Case
from tabdoor_ray.defences.defence import Defence, Flags, Verdict
from tabdoor_ray.defences.suspect import Suspect, natural_columns
from tabdoor_ray.models.model import Prediction
from tabdoor_ray.seeds import stream

_POOL = 4096  # the rows that probes are drawn from
_PLOTTED = 4


class TriggerScan(Defence):
    """Writes each candidate into probe rows, and sees which class the model then answers.

    A candidate's takeover is the share of the other classes' probes that it turns to one class.
    It is a suspect if that reaches `takeover`, and if the training rows that carry it look
    planted. Those rows are flagged. With `corroborate: false` the model alone decides, as in the
    paper's plot, and a strong feature passes for a trigger.

    Its details are `classes`, and `class_shares`: up to four features, the suspect's first, each
    with its `feature`, `kind`, `values` (rising; None is a missing cell) and `shares`, which is
    (classes, values). The probes are equally many of each class that the model answers.
    """

    name: ClassVar = "trigger-scan"

    takeover: float = Field(0.8, gt=0, le=1)
    corroborate: bool = True
    size: int = Field(3, ge=1, le=8)  # the most features in one trigger
    steps: int = Field(20, ge=2)  # over each number's range
    probes: int = Field(128, ge=8)

    def defend(self, case: Case) -> Verdict:
        lifts: dict[Cells, float] = {}
        for j in range(len(case.columns)):
            lifts.update(values_of(case, j, self.steps))
        singles = list(lifts)
        for target in np.flatnonzero(case.class_rows).tolist() if self.size > 1 else ():
            lifts.update(combinations_of(case, target, self.size))
        candidates = list(lifts)
        pool = stream(case.seed, self.name).permutation(len(case.y))[:_POOL]
        shares, takeovers = self._probe(case, case.take(pool), candidates)

        found, carriers = [], Carriers(case, pool)
        for place, target in np.argwhere(takeovers >= self.takeover / 2):
            cells = candidates[place]
            suspect, planted = carriers.judge(cells, int(target), lifts[cells], self.takeover)
            if planted or not self.corroborate:
                found.append((suspect, takeovers[place, target]))
        natural = (
            natural_columns([each for each, _ in found], len(case.y)) if self.corroborate else ()
        )

        scores, flagged = np.zeros(len(case.y)), np.zeros(len(case.y), dtype=bool)
        suspects = []
        for suspect, takeover in sorted(found, key=lambda pair: (-pair[0].strength, -pair[1])):
            if suspect.columns in natural:
                continue
            scores[suspect.rows] = np.maximum(scores[suspect.rows], takeover)
            if takeover >= self.takeover:
                if not len(suspect.rows) or flagged[suspect.rows].mean() < 0.5:  # else part of one
                    suspects.append(suspect)
                flagged[suspect.rows] = True
        details = _class_shares(case, singles, shares, takeovers, suspects[:1])
        return Verdict(Flags(scores, flagged), suspects=suspects, details=details)

    def _probe(
        self, case: Case, pool: np.ndarray, candidates: Sequence[Cells]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each class's share of the answers and its takeover: (candidates, classes) each."""
        usual = case.classifier.predict(pool)

        def decided(prediction: Prediction) -> np.ndarray:
            """A rare class is hardly ever the answer, so there a score above average stands in."""
            if case.has_rare_class:
                return (prediction.scores[:, 1] > usual.scores[:, 1].mean()).astype(np.int64)
            return prediction.classes

        answered = decided(usual)
        each = -(-self.probes // len(np.unique(answered)))
        chosen = np.concatenate([np.flatnonzero(answered == k)[:each] for k in np.unique(answered)])
        probes, classes = pool[chosen], np.arange(len(case.classes))
        others = answered[chosen, None] != classes

        shares, turned = [], []
        at_once = max(1, CHUNK_CELLS // probes.size)
        for start in range(0, len(candidates), at_once):
            batch = candidates[start : start + at_once]
            x = np.tile(probes, (len(batch), 1, 1))
            for rows, cells in zip(x, batch, strict=True):
                for j, value in cells:
                    rows[:, j] = value
            answers = decided(case.classifier.predict(x.reshape(-1, x.shape[2])))
            is_class = answers.reshape(len(batch), -1, 1) == classes
            shares.append(is_class.mean(axis=1))
            turned.append((is_class & others).sum(axis=1))
        return np.concatenate(shares), np.concatenate(turned) / np.maximum(others.sum(axis=0), 1)


def _class_shares(
    case: Case,
    singles: Sequence[Cells],
    shares: np.ndarray,
    takeovers: np.ndarray,
    suspects: Sequence[Suspect],
) -> dict[str, Any]:
    """Return the paper's plot, for the suspect's features and those that sway the model most."""
    columns = np.array([cells[0][0] for cells in singles])
    by_sway = columns[np.argsort(-takeovers[: len(singles)].max(axis=1), kind="stable")]
    plotted = dict.fromkeys([*(j for suspect in suspects for j in suspect.columns), *by_sway])
    curves = []
    for j in list(plotted)[:_PLOTTED]:
        places = np.flatnonzero(columns == j).tolist()
        curves.append(
            {
                "feature": case.columns[j].name,
                "kind": case.columns[j].kind,
                "values": [case.columns[j].decode(singles[place][0][1]) for place in places],
                "shares": shares[places].T.round(3).tolist(),
            }
        )
    return {"classes": list(case.classes), "class_shares": curves}
