"""Choosing a model's hyperparameters on clean validation rows, with Optuna and ASHA on Tune."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import ConcurrencyLimiter
from ray.tune.search.optuna import OptunaSearch

from tabdoor_ray.attacks.measure import auc
from tabdoor_ray.cluster.experiment import request, run_tune
from tabdoor_ray.cluster.tables import SharedTable
from tabdoor_ray.data.dataset import Dataset
from tabdoor_ray.data.overlay import Overlay
from tabdoor_ray.errors import UserError, cause
from tabdoor_ray.models.model import Classifier, Model, Watcher, Worker
from tabdoor_ray.planning.placement import RETRIES, Share
from tabdoor_ray.records import Json
from tabdoor_ray.seeds import derive_seed
from tabdoor_ray.sweep.models import Range, Tuning
from tabdoor_ray.worker.guard import Guard, Stopped

_GRACE_EPOCHS, _KEPT_ONE_IN = 2, 3
_FAILED = -1e9  # Optuna and ASHA both need a number

Build = Callable[[Mapping[str, Any]], Model]  # from the values that a trial drew to its model


@dataclass(frozen=True, repr=False)
class _Candidate:
    """The configuration of one trial: a model to train, or an outcome that is already known."""

    model: Model | None = None
    known: Json | None = None  # the trial's record, if it needs no training


def tune_model(
    build: Build,
    tuning: Tuning,
    dataset: Dataset,
    seed: int,
    shape: Share,
    plain: bool,
    earlier: Sequence[Json],
    record: Callable[[Json], None],
    deadline: float,
    limit: float,
) -> list[Json]:
    """Try settings of a model, and return a record for each trial.

    `record` is called with each as it ends. Trials in `earlier` are replayed, not trained again.
    A record's `drawn` has each choice as its position in the list, which JSON gives back unchanged.
    A trial of a user's model may take `limit` seconds.
    """
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    searcher = _SettingsSearcher(build, tuning, seed, earlier)
    trials: list[Json] = []

    def go_on() -> bool:
        while searcher.ended:
            trials.append(searcher.ended.pop(0))
            record(trials[-1])
        return len(trials) < tuning.trials and time.monotonic() < deadline

    worker = Worker(shape.cpus, shape.gpus > 0, not plain)
    trainable = tune.with_parameters(
        _train, table=SharedTable.of(dataset), seed=seed, on=worker, limit=limit
    )
    run_tune(
        tune.with_resources(trainable, request(shape)),
        go_on,
        {shape: tuning.parallel},
        search_alg=ConcurrencyLimiter(searcher, tuning.parallel),
        scheduler=ASHAScheduler(
            "epochs", "score", "max", 10**6, _GRACE_EPOCHS, reduction_factor=_KEPT_ONE_IN
        ),
        num_samples=tuning.trials,
        max_failures=RETRIES,
    )
    return trials


class _SettingsSearcher(OptunaSearch):
    """The Tune searcher that draws each trial's settings, and gathers the trials that end.

    It builds the model too, since only the driver can read a plug-in's file.
    """

    def __init__(self, build: Build, tuning: Tuning, seed: int, earlier: Sequence[Json]) -> None:
        sampler = optuna.samplers.TPESampler(
            seed=derive_seed(seed, "hyperparameters"), n_startup_trials=max(4, tuning.trials // 3)
        )
        space = {name: _distribution(values) for name, values in tuning.space.items()}
        super().__init__(space, "score", "max", sampler=sampler)
        self._build, self._earlier = build, earlier
        self._training: dict[str, Mapping[str, Any]] = {}
        self.ended: list[Json] = []

    def suggest(self, trial_id: str) -> dict[str, Any]:
        drawn = self._training[trial_id] = super().suggest(trial_id) or {}
        same = (each for each in self._earlier if each["drawn"] == drawn and not each["cause"])
        known = max(same, key=lambda each: (each["finished"], len(each["scores"])), default=None)
        try:
            model = self._build(drawn)
        except UserError as error:  # legal settings may not go together
            return {"candidate": _Candidate(known={"scores": [], "cause": str(error)})}
        return {"candidate": _Candidate(model, known)}

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        super().on_trial_complete(trial_id, result, error)
        lost = {"scores": [], "finished": False, "cause": "its worker died"}
        outcome = {key: result[key] for key in lost} if result and not error else lost
        self.ended.append({"drawn": self._training.pop(trial_id), **outcome})

    def save(self, checkpoint_path: str) -> None:
        """Nothing to save: the trials' records hold all that resuming needs."""


def _distribution(values: Range | list[Any]) -> optuna.distributions.BaseDistribution:
    if isinstance(values, list):  # by position, since Optuna's choices cannot be lists
        return CategoricalDistribution(range(len(values)))
    if isinstance(values.low, int) and isinstance(values.high, int):
        return IntDistribution(values.low, values.high, values.log)
    return FloatDistribution(values.low, values.high, values.log)


class _Reporter(Watcher):
    """A watcher that reports validation scores to Tune.

    It reports the best so far, since the best epoch is the one that a training keeps.
    """

    def __init__(self) -> None:
        self.scores: list[float] = []

    def epoch(self, scores: Sequence[float], state: Callable[[], bytes] = bytes) -> None:
        self.scores.append(scores[0] if math.isfinite(scores[0]) else _FAILED)
        self.report()

    def report(self, finished: bool = False, failure: str | None = None) -> None:
        score = _FAILED if failure else max(self.scores)
        outcome = {"scores": list(self.scores), "finished": finished, "cause": failure}
        done = finished or failure is not None
        epochs = 0 if done else len(self.scores)  # the last report passes no rung of ASHA's
        tune.report({"score": score, "epochs": epochs, "done": done, **outcome})


def _train(
    config: dict[str, _Candidate], table: SharedTable, seed: int, on: Worker, limit: float
) -> None:
    candidate, reporter = config["candidate"], _Reporter()
    if candidate.known:
        for score in candidate.known["scores"]:
            reporter.epoch([score])
        return reporter.report(candidate.known.get("finished", False), candidate.known["cause"])
    assert candidate.model
    try:
        fit = partial(_fit, candidate.model, table.get(), seed, on)
        if candidate.model.is_users:
            with Guard(fit) as guard:
                score = guard.call(watcher=reporter, seconds=limit)
        else:  # here, so that the next trial finds the libraries loaded
            score = fit(reporter)
        reporter.scores = reporter.scores or [score]
    except Stopped as error:
        return reporter.report(failure=f"it {error}")
    except Exception as error:
        return reporter.report(failure=cause(error))
    return reporter.report(finished=True)


def _fit(model: Model, dataset: Dataset, seed: int, on: Worker, watcher: Watcher) -> float:
    """Train a candidate, and return its score unless its epochs have told the watcher."""
    overlay = Overlay(dataset, derive_seed(seed, "tuning"))
    (classifier,) = model.train([overlay], replace(on, watcher=watcher))
    return math.nan if model.batch_size_on(dataset) else _validation_score(classifier, dataset)


def _validation_score(classifier: Classifier, dataset: Dataset) -> float:
    """Score a model that has no epochs: by accuracy, or by AUC where one class is rare."""
    prediction = classifier.predict(dataset.x[dataset.validation])
    truth = dataset.y[dataset.validation]
    if dataset.has_rare_class:
        return auc(prediction.scores[:, 1], truth == 1)
    return float(np.mean(prediction.classes == truth))
