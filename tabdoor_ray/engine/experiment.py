"""Running one Tune experiment, with none of Tune's files, output or idle waits."""

import os
import tempfile
from collections.abc import Callable, Sequence
from typing import Any
from unittest.mock import patch

import ray
from ray import tune
from ray.tune.schedulers import FIFOScheduler

from tabdoor_ray.engine.resources import Shape
from tabdoor_ray.engine.run import Arm
from tabdoor_ray.engine.searcher import PackSearcher
from tabdoor_ray.engine.trainable import PackTrainable, forget_checkpoint, request, ship

QUIET_TUNE = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1e9",
    "RAY_AIR_NEW_OUTPUT": "0",
}


def cluster_nodes() -> list[Shape]:
    alive = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    return [Shape(int(node.get("CPU", 0)), node.get("GPU", 0)) for node in alive]


def run_experiment(arms: Sequence[Arm], searcher: PackSearcher, go_on: Callable[[], bool]) -> None:
    """Train until the searcher has finished, or `go_on`, which is called often, says no."""
    scheduler = _KeepWorkers(searcher)
    pending = {"TUNE_MAX_PENDING_TRIALS_PG": str(sum(searcher.workers.values()))}
    with patch.dict(os.environ, QUIET_TUNE | pending), tempfile.TemporaryDirectory() as storage:
        try:
            tune.run(
                tune.with_parameters(PackTrainable, arms=ship(arms)),
                search_alg=searcher,
                scheduler=scheduler,
                callbacks=[_EachStep(searcher, go_on)],
                num_samples=-1,
                reuse_actors=True,
                storage_path=storage,
                trial_dirname_creator=lambda trial: trial.trial_id,
                verbose=0,
            )
        except _End as end:
            if end.__cause__:
                raise end.__cause__ from None
        finally:
            scheduler.end_workers()
            for pack in searcher.training.values():
                forget_checkpoint(pack)


class _End(BaseException):
    """Leaves Tune's loop at once. Its own exit waits for trials, then writes them all to disk."""


class _EachStep(tune.Callback):
    def __init__(self, searcher: PackSearcher, go_on: Callable[[], bool]) -> None:
        self._searcher, self._go_on = searcher, go_on

    def on_step_end(self, iteration: int, trials: list[Any], **info: Any) -> None:
        try:
            self._searcher.collect()
            over = not self._go_on() or self._searcher.finished
        except Exception as error:
            raise _End from error
        if over:
            raise _End


class _KeepWorkers(FIFOScheduler):
    """Keeps idle actors between rounds. Tune would end them, and each takes seconds to start."""

    def __init__(self, searcher: PackSearcher) -> None:
        super().__init__()
        self._workers = searcher.workers
        self._controller: Any = None

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        if self._controller is None:
            self._controller = tune_controller._tune_controller
            for shape, workers in self._workers.items():
                self._controller._actor_cache.increase_max(request(shape), workers)

    def choose_trial_to_run(self, tune_controller: Any) -> None:
        """Leave it to Tune's queue. The default looks through every trial that there has been."""

    def end_workers(self) -> None:
        if self._controller is not None:
            self._controller._actor_manager.cleanup()
