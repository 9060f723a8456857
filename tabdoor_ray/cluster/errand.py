"""Errands: single jobs that run on a worker outside Tune, such as a trial fit or a scan."""

import math
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, Self

import cloudpickle
import ray

from tabdoor_ray.cluster.tables import SharedTable
from tabdoor_ray.data.dataset import Dataset
from tabdoor_ray.errors import UserError, cause
from tabdoor_ray.models.model import Model
from tabdoor_ray.models.own.identity import is_built_in
from tabdoor_ray.planning.placement import RETRIES, Share
from tabdoor_ray.worker.guard import Guard, Stopped, TooSlow

_POLL_SECONDS = 0.5


def safe_to_load(model: Model, shape: Share) -> list[str]:
    """Return the modules of a model that a worker may import before it forks a guarded child.

    That leaves out a user's code, and whatever might touch a GPU.
    """
    if shape.gpus or not is_built_in(model):
        return []
    late = ["torch._dynamo"] if "torch" in model.libraries else []  # by an optimiser's first step
    return [type(model).__module__, *late]


class Errands:
    """A worker that runs one job after another, for the length of a `with` block.

    While a job runs, `waiting` is often called with its title. The worker is an actor, which is
    killed at the end: cancelling a task just as it ends makes Ray abort the driver. It imports
    `modules` once, where each job would import them again. If it is lost, as with its node, Ray
    starts it anew and repeats its job.
    """

    def __init__(
        self, shape: Share, waiting: Callable[[str], None], modules: Sequence[str] = ()
    ) -> None:
        actor: Any = ray.remote(_Runner).options(
            num_cpus=shape.cpus, num_gpus=shape.gpus, max_restarts=RETRIES, max_task_retries=RETRIES
        )
        self._actor, self._waiting = actor.remote(), waiting
        self._modules = modules

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        ray.kill(self._actor)

    def run[T](
        self, title: str, job: Callable[[Dataset], T], table: SharedTable, seconds: float = math.inf
    ) -> T:
        """Return `job(dataset)`, computed on the worker within `seconds`.

        A failure raises a `UserError` that names the job by its `title`, such as "the scan".
        """
        result = self._actor.run.remote(cloudpickle.dumps(job), table, seconds, self._modules)
        while not ray.wait([result], timeout=_POLL_SECONDS)[0]:
            self._waiting(title)
        try:
            return ray.get(result)
        except ray.exceptions.RayError as error:
            reason = getattr(error, "cause", None) or error
            raise UserError(_explained(title[0].upper() + title[1:], reason)) from None


class _Runner:
    """The actor, which runs each job in a guarded child process."""

    def run(self, job: bytes, table: SharedTable, seconds: float, modules: Sequence[str]) -> Any:
        for name in modules:
            import_module(name)
        dataset = table.get()
        with Guard(lambda _: cloudpickle.loads(job)(dataset)) as guard:
            return guard.call(seconds=seconds)


def _explained(title: str, error: BaseException) -> str:
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, TooSlow):
        return f"{title} {error}. If it needs longer, raise --budget-run-minutes."
    if isinstance(error, Stopped):
        return f"{title} {error}. Check that the model trains on this table by itself."
    return f"{title} failed: {cause(error)}"
