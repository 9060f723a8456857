"""Training and scoring one pack. This is all that a worker does, and it needs no Ray."""

import gc
import time
import traceback
from collections.abc import Iterator, Sequence

from tabdoor_ray.attacks.measure import Examiner
from tabdoor_ray.attacks.poison import poison
from tabdoor_ray.data.overlay import Overlay
from tabdoor_ray.engine.run import Arm, Pack, Run
from tabdoor_ray.errors import cause
from tabdoor_ray.models.model import Classifier, Worker
from tabdoor_ray.results.files import Record


def train_pack(arm: Arm, pack: Pack, worker: Worker) -> list[Record]:
    """Return a record for each run. A pack that raises is halved until the fault is alone."""
    start = time.perf_counter()
    try:
        records = list(_train(arm, pack, worker))
    except (Exception, SystemExit) as error:
        traceback.print_exc()  # to the sweep's log
        records = [run.record(cause=cause(error)) for run in pack.runs] if len(pack) == 1 else []
    if not records:
        gc.collect()  # outside the handler, whose traceback holds the pack's memory
        return [record for half in pack.halves() for record in train_pack(arm, half, worker)]
    seconds = (time.perf_counter() - start) / len(records)
    return [record | {"seconds": seconds, "pack_size": len(pack)} for record in records]


def _train(arm: Arm, pack: Pack, worker: Worker) -> Iterator[Record]:
    firsts = [runs[0] for runs in pack.trainings]
    overlays = [poison(arm.dataset, run.trigger, run.rows, run.seed) for run in firsts]
    classifiers = arm.model.train(overlays, worker)
    for runs, overlay, classifier in zip(pack.trainings, overlays, classifiers, strict=True):
        try:
            yield from _score(arm, runs, overlay, classifier)
        except FloatingPointError as error:
            yield from (run.record(cause=cause(error)) for run in runs)


def _score(arm: Arm, runs: Sequence[Run], overlay: Overlay, classifier: Classifier) -> list[Record]:
    examiner = Examiner(classifier, overlay, arm.cutoff)
    shared = {"rows_total": len(overlay.rows), **examiner.clean}
    return [run.record(asr=examiner.asr(run.trigger), **shared) for run in runs]
