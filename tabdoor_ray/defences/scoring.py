"""Scoring a verdict, by one who knows the trigger and the poisoned rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tabdoor_ray.attacks.measure import Examiner, auc, victim_rows
from tabdoor_ray.attacks.trigger import Trigger
from tabdoor_ray.data.overlay import Overlay
from tabdoor_ray.defences.defence import Flags, Verdict
from tabdoor_ray.models.model import Classifier

_CURVE_VICTIMS = 500


def score(
    verdict: Verdict, overlay: Overlay, trigger: Trigger, cutoff: float | None
) -> dict[str, Any]:
    """Return a verdict's entries in a run's record. `cutoff` is the undefended model's."""
    dataset, scores = overlay.dataset, {}
    if verdict.rows is not None:
        scores |= detection(verdict.rows, np.isin(dataset.ids(dataset.train), overlay.rows))
    if verdict.screen is not None:
        clean = verdict.screen(dataset.x[dataset.test])
        triggered = verdict.screen(trigger.apply(dataset.x[victim_rows(dataset)]))
        both = Flags(*map(np.concatenate, zip(clean, triggered, strict=True)))
        scores |= detection(both, np.arange(len(both.scores)) >= len(clean.scores))
    if verdict.suspects is not None:
        scores |= {"alarm": bool(verdict.suspects), "trigger_named": False}
        for first in verdict.suspects[:1]:
            right = first.target == dataset.target and set(first.columns) <= set(trigger.columns)
            scores |= {f"suspect_{key}": value for key, value in first.describe(dataset).items()}
            scores["trigger_named"] = right
    curve = {"stages": _curve(verdict.stages, overlay, trigger, cutoff)} if verdict.stages else {}
    details = verdict.details | curve
    return scores | ({"details": details} if details else {})


def detection(flags: Flags, poisoned: np.ndarray) -> dict[str, Any]:
    """Return how well flags match the poisoned rows. What has no denominator is None."""
    caught, lost = int(flags.flagged[poisoned].sum()), int(flags.flagged[~poisoned].sum())
    poison, clean = int(poisoned.sum()), int((~poisoned).sum())
    return {
        "recall": caught / poison if poison else None,
        "precision": caught / (caught + lost) if caught + lost else None,
        "auroc": auc(flags.scores, poisoned) if poison and clean else None,
        "clean_rows_lost": lost,
        "clean_share_lost": lost / clean if clean else None,
    }


def _curve(
    stages: Sequence[Classifier], overlay: Overlay, trigger: Trigger, cutoff: float | None
) -> dict[str, list[float]]:
    """Return each stage's CDA and ASR, on the first test rows only."""
    dataset = overlay.dataset
    stop = victim_rows(dataset)[:_CURVE_VICTIMS][-1] + 1
    short = Overlay(replace(dataset, x=dataset.x[:stop], y=dataset.y[:stop]), overlay.seed)
    examiners = [Examiner(stage, short, cutoff) for stage in stages]
    return {
        "cda": [round(examiner.clean["cda"], 4) for examiner in examiners],
        "asr": [round(examiner.asr(trigger), 4) for examiner in examiners],
    }
