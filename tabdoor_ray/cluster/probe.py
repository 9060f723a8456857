"""Short trainings on a sample, which measure a model's time and GPU memory before a sweep."""

import gc
import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from tabdoor_ray.cluster.errand import Errands, safe_to_load
from tabdoor_ray.cluster.tables import SharedTable
from tabdoor_ray.data.dataset import Dataset
from tabdoor_ray.data.overlay import Overlay
from tabdoor_ray.errors import UserError
from tabdoor_ray.models.model import Model, Watcher, Worker
from tabdoor_ray.planning.placement import GpuMemory, Packing, Placement, Share
from tabdoor_ray.planning.runs import Arm
from tabdoor_ray.sweep.sweep import Sweep

_TIMED_ROWS, _TIMED_NETWORK_ROWS, _MOST_TIMED_BATCHES = 50_000, 12_000, 60
_TRACED_STEPS = 240  # over all epochs: a shorter training would take a slower path than the sweep
_MEASURED_BATCHES = 32  # so that validation fills its larger batches
_PREDICTED_ROWS = 8192  # the most that a network scores at once
_FEED_BYTES = 1 << 30  # of the rows that are gathered at once, which a sample has too few to fill


def seconds_a_run(
    placed: Mapping[Arm, Placement], sweep: Sweep, waiting: Callable[[str], None]
) -> dict[str, float]:
    """Estimate the seconds of one run, by arm id. Arms that need the same worker share one."""
    seconds: dict[str, float] = {}
    for shape in dict.fromkeys(placement.shape for placement in placed.values()):
        arms = [arm for arm in placed if placed[arm].shape == shape]
        modules = [name for arm in arms for name in safe_to_load(arm.model, shape)]
        with Errands(shape, waiting, modules) as errands:
            seconds |= {arm.id: _seconds(arm, placed[arm], sweep, errands) for arm in arms}
    return seconds


def _seconds(arm: Arm, placement: Placement, sweep: Sweep, errands: Errands) -> float:
    """Estimate the seconds of one run, from a pack that trains briefly on a sample of the rows."""
    epochs, rows = arm.model.epochs_on(arm.dataset), _TIMED_ROWS
    if batch := arm.model.batch_size_on(arm.dataset):
        batches = math.ceil(max(_TIMED_NETWORK_ROWS / batch, _TRACED_STEPS / epochs))
        rows = batch * min(batches, _MOST_TIMED_BATCHES)
    sample = _sample(arm.dataset, rows)
    worker = Worker(placement.shape.cpus, placement.shape.gpus > 0, not sweep.resources.plain)
    job, size = partial(_time, arm.model, worker), placement.pack_size
    seconds, size = _packed_or_alone(arm, job, size, sample, sweep, errands, lambda _: None)
    return seconds / size * arm.dataset.n_train / sample.n_train * epochs


class OnGpu(NamedTuple):
    """What a short trial on a GPU showed of a model."""

    works: bool
    packing: Packing
    memory: GpuMemory | None = None  # known only of networks


def try_gpu(
    arm: Arm,
    packing: Packing,
    sweep: Sweep,
    waiting: Callable[[str], None],
    note: Callable[[str], None],
) -> OnGpu:
    """Find whether a model can use a GPU, whether in packs, and in how much of its memory."""
    sample = _sample(arm.dataset, _MEASURED_BATCHES * (arm.model.batch_size_on(arm.dataset) or 1))
    worker = Worker(sweep.resources.cpus, True, not sweep.resources.plain)
    job, most = partial(_measure, arm.model, worker), 2 if packing.packs else 1
    with Errands(Share(sweep.resources.cpus, 1), waiting) as errands:
        found, size = _packed_or_alone(arm, job, most, sample, sweep, errands, note)
    if isinstance(found, str):
        note(found)
        return OnGpu(False, packing)
    memory = found and found._replace(fixed=found.fixed + arm.dataset.x.nbytes + _FEED_BYTES)
    return OnGpu(True, packing if size == most else Packing(False, 1, 1), memory)


def _packed_or_alone[T](
    arm: Arm,
    job: Callable[[int, Dataset], T],
    size: int,
    sample: Dataset,
    sweep: Sweep,
    errands: Errands,
    note: Callable[[str], None],
) -> tuple[T, int]:
    """Return `job(size, sample)` and the size. If a pack fails, one run is tried, as in a sweep."""
    table, limit = SharedTable.of(sample), sweep.budget.run_seconds
    title = f"a short trial of {arm.model.shown_name()}"
    if size > 1:
        try:
            return errands.run(
                f"{title} in a pack", partial(job, size), table, limit * (size + 1)
            ), size
        except UserError as error:
            note(f"{error} Its runs are trained one at a time.")
    return errands.run(title, partial(job, 1), table, limit), 1


def _sample(dataset: Dataset, train_rows: int) -> Dataset:
    share = min(1, train_rows / dataset.n_train)
    parts = [dataset.ids(part) for part in (dataset.train, dataset.validation, dataset.test)]
    parts = [ids[: max(1, round(share * len(ids)))] for ids in parts]
    return dataset.subset(np.concatenate(parts), len(parts[0]), len(parts[1]))


class _Enough(Exception):
    """An exception that ends a training once it has been measured."""

    pass


class _Epochs(Watcher):
    """A watcher that notes when each epoch ends, and stops the training after `most` of them."""

    def __init__(self, most: int) -> None:
        self._most, self.times = most, [time.perf_counter()]

    def epoch(self, scores: Sequence[float], state: Callable[[], bytes]) -> None:
        self.times.append(time.perf_counter())
        if len(self.times) > self._most:
            raise _Enough


def _time(model: Model, worker: Worker, size: int, dataset: Dataset) -> float:
    """Return the seconds of the second epoch, when set-up is past, or of a whole training."""
    watcher = _Epochs(2)
    with suppress(_Enough):
        model.train(_overlays(dataset, size), replace(worker, watcher=watcher))
    times = watcher.times if len(watcher.times) > 1 else [*watcher.times, time.perf_counter()]
    return times[-1] - times[-2]


def _overlays(dataset: Dataset, size: int) -> list[Overlay]:
    return [Overlay(dataset, seed) for seed in range(size)]


def _measure(model: Model, worker: Worker, size: int, dataset: Dataset) -> GpuMemory | str | None:
    """Return a network's memory, from packs of one and of `size`, or why it cannot use the GPU."""
    if fault := model.gpu_fault():
        return model.on_cpus(fault)
    if model.batch_size_on(dataset) is None:
        return None
    import torch

    brief, free = model.model_copy(update={"epochs": 1}), torch.cuda.mem_get_info()[0]
    (classifier,), alone = _peak(lambda: brief.train(_overlays(dataset, 1), worker))
    rows = dataset.x[np.arange(_PREDICTED_ROWS) % len(dataset.x)]
    predicting = _peak(partial(classifier.predict, rows))[1]
    del classifier
    packed = alone if size == 1 else _peak(lambda: brief.train(_overlays(dataset, size), worker))[1]
    member = max(0, *(packed - alone))  # tensors' bytes are exact where the pools' come in blocks
    return GpuMemory(free, int(max(*(alone - member), *predicting)), int(member))


def _peak[T](work: Callable[[], T]) -> tuple[T, np.ndarray]:
    """Return what `work` does, and the most GPU bytes in tensors and in pools, graphs' included."""
    import torch

    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    done = work()
    return done, np.array([torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved()])
