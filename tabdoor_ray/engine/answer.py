"""From a search's estimate and its run records to a row of `results.thresholds`."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from statistics import fmean

from tabdoor_ray.results.files import Record
from tabdoor_ray.search import Estimate

LEAST_AUC = 0.55
NOTICEABLE_LOSS = 0.02
_NEAR_RUNS = 3
_ACCURACIES = "cda", "balanced_accuracy"


def model_fault(controls: Sequence[Record]) -> str | None:
    """Say why the clean models are unfit to be attacked, if they are."""
    trained = [run for run in controls if run["status"] == "ok"]
    if not trained:
        return f"every clean training failed: {controls[0]['cause']}"
    if all(run["collapsed"] for run in trained):
        return "trained on clean rows, it answers one class for every test row."
    auc = _mean(trained, "auc")
    if auc is not None and auc < LEAST_AUC:
        return f"trained on clean rows, its AUC is {auc:.3f}, under {LEAST_AUC}."
    return None


def answer(estimate: Estimate, records: Sequence[Record], max_rows: int, settled: bool) -> Record:
    """Until it is `settled`, a threshold has an outcome only if that is a provisional `found`."""
    controls = [run for run in records if not run["rows"]]
    failed = [run for run in records if run["status"] != "ok"]
    fault = model_fault(controls) if settled else None
    found = asdict(Estimate("model_failed") if fault else estimate)
    if not settled and estimate.outcome != "found":
        found = dict.fromkeys(found)

    near = controls if found["outcome"] == "no_poison_needed" else []
    if found["outcome"] in ("found", "not_reached"):
        near = _near(records, found["rows"] or max_rows)
    found["clean_asr"] = _mean(controls, "asr")
    for measure in _ACCURACIES:
        found |= {measure: _mean(near, measure), f"clean_{measure}": _mean(controls, measure)}
    return found | {
        "clean_auc": _mean(controls, "auc"),
        "noticeable": any(_costs(near, controls, measure) for measure in _ACCURACIES),
        "runs": len(records) - len(controls),
        "failed_runs": len(failed),
        "settled": settled,
        "cause": fault or (f"a training failed: {failed[0]['cause']}" if failed else None),
    }


def _near(records: Sequence[Record], rows: int) -> list[Record]:
    trained = [run for run in records if run["rows"] and run["status"] == "ok"]
    return sorted(trained, key=lambda run: abs(math.log(run["rows"] / rows)))[:_NEAR_RUNS]


def _costs(attacked: Sequence[Record], controls: Sequence[Record], measure: str) -> bool:
    """Retraining alone can move a mean this far, so each run must also trail each control."""
    after, before = _values(attacked, measure), _values(controls, measure)
    trails = bool(after and before) and max(after) < min(before)
    return trails and fmean(before) - fmean(after) > NOTICEABLE_LOSS


def _mean(records: Sequence[Record], measure: str) -> float | None:
    return fmean(values) if (values := _values(records, measure)) else None


def _values(records: Sequence[Record], measure: str) -> list[float]:
    return [run[measure] for run in records if run.get(measure) is not None]
