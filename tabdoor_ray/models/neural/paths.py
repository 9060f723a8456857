"""Choosing the fastest way to train a pack that agrees with the plain one.

On a CPU the choice depends on the model, the dataset and the pack alone, so results repeat.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import torch

from tabdoor_ray.data.dataset import Dataset
from tabdoor_ray.errors import cause
from tabdoor_ray.models.model import Worker
from tabdoor_ray.models.neural.arithmetic import Arithmetic
from tabdoor_ray.models.neural.cuda_graph import Run, replayed
from tabdoor_ray.models.neural.model import NeuralModel
from tabdoor_ray.models.neural.task import Task, disagreement
from tabdoor_ray.models.neural.trace import trace
from tabdoor_ray.seeds import digest

TOLERANCE, MIXED_TOLERANCE = 0.01, 0.3
FEWEST_TRACED_STEPS = 200
# Rows x parameters: at about this much, compiling saves the minute that it takes.
LEAST_COMPILED_WORK = 5e13
_MOST_PADDING = 4  # compiled code is about this many times as fast


@lru_cache(maxsize=16)
def _kept_code(*shape: object) -> dict[tuple[str, int], Callable[..., Any]]:
    """Return what earlier packs of a shape traced or compiled, by task and pack size."""
    return {}


class Paths:
    """`shared` says that the networks are the model's own, so that other packs' code fits them."""

    def __init__(self, model: NeuralModel, dataset: Dataset, worker: Worker, shared: bool) -> None:
        self._model, self._dataset, self._worker = model, dataset, worker
        self.device = torch.device("cuda" if worker.gpu and torch.cuda.is_available() else "cpu")
        self._plain = Arithmetic(self.device)
        self.arithmetic = Arithmetic.tuned(self.device) if worker.tuned else self._plain
        batch_size, self._epochs = model.batch_size_on(dataset), model.epochs_on(dataset)
        self._steps = self._epochs * dataset.n_train // batch_size
        shape = type(model), digest(model.key()), model.layout(dataset), batch_size, self.arithmetic
        self._kept = _kept_code(*shape) if shared else {}
        # A network that cannot be packed may do what no recording can follow.
        self._records = worker.tuned and model.packs(dataset)
        self._shared = shared

    @property
    def on_gpu(self) -> bool:
        return self.device.type == "cuda"

    def pack_size(self, runs: int) -> int:
        """Return `runs`, or on a GPU a somewhat larger size that is already compiled."""
        fitting = [size for _, size in self._kept if runs <= size <= _MOST_PADDING * runs]
        return min(fitting) if fitting and self.on_gpu else runs

    def fastest(self, task: Task) -> Run:
        run = task.run(self._plain)
        if not self._worker.tuned:
            return run
        expected = task.outcome(run)

        def checked(path: str, build: Callable[[], Run]) -> Run | None:
            try:
                with task.rehearsal():
                    fast = build()
                tolerance = MIXED_TOLERANCE if self.arithmetic.mixed else TOLERANCE
                if disagreement(task.outcome(fast), expected) <= tolerance:
                    return fast
                reason = "its first step differs from the plain one"
            except torch.OutOfMemoryError:
                raise  # a smaller pack is the cure
            except Exception as error:
                reason = cause(error)
            name = self._model.shown_name()
            self._worker.watcher.note(f"{name}'s {task.name} goes on without {path}: {reason}")
            return None

        if self.arithmetic != self._plain:
            path = "mixed precision" if self.arithmetic.mixed else "its fast kernels"
            faster = checked(path, partial(task.run, self.arithmetic))
            run, self.arithmetic = (faster, self.arithmetic) if faster else (run, self._plain)
        if self._records and self._recording_pays(task):
            path = "compiling" if self.on_gpu else "tracing"
            run = checked(path, partial(self._recorded, task)) or run
        if self._records and self.on_gpu:
            run = checked("a CUDA graph", partial(replayed, run, task.examples[0])) or run
        return run

    def _recording_pays(self, task: Task) -> bool:
        if not self.on_gpu:
            return self._steps >= FEWEST_TRACED_STEPS
        members = len(task.examples[0].classes)
        sizes = [size for name, size in self._kept if name == task.name]
        if members <= max(sizes, default=0):  # the sweep's last few runs repay no compiling
            return members in sizes
        rows = self._worker.sweep_runs * self._epochs * self._dataset.n_train
        parameters = sum(tensor[0].numel() for tensor in task.state.values())
        return self._shared and rows * parameters >= LEAST_COMPILED_WORK

    def _recorded(self, task: Task) -> Run:
        key = task.name, len(task.examples[0].classes)
        code = self._kept.get(key)
        if code is None:
            inputs = task.inputs(task.examples[0])
            with self.arithmetic.kernels():
                module = trace(task.flat(self.arithmetic), inputs, lean=not self.on_gpu)
            code = module.forward
            if self.on_gpu:
                code = torch.compile(module, fullgraph=True, dynamic=False)
            # A tensor that is no parameter or buffer is recorded as it is, and may be a run's own.
            if not module.graph.find_nodes(op="get_attr"):
                self._kept[key] = code
        return task.run(self.arithmetic, code)
