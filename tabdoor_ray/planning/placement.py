"""Fitting a sweep to the machines: each trial's share, how many at once, and the size of packs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from tabdoor_ray.data.dataset import Dataset
from tabdoor_ray.errors import UserError
from tabdoor_ray.models.model import Model
from tabdoor_ray.planning.runs import Arm
from tabdoor_ray.sweep.options import Resources

RETRIES = 2  # of any work whose worker is lost

_GPU_SHARE = 0.25  # the smallest that is chosen for a trial
_HEADROOM = 1.5  # over measured memory, for what compiling and the allocator add
_CONTEXT = 1 << 30  # bytes that a process takes on a GPU before any tensor


class Share(NamedTuple):
    """What one trial holds."""

    cpus: int
    gpus: float

    def fits(self, node: "Share") -> int:
        by_gpu = int(node.gpus) * int(1 / self.gpus) if self.gpus else node.cpus
        return min(node.cpus // self.cpus, by_gpu)


@dataclass(frozen=True)
class Placement:
    shape: Share
    workers: int  # trials of this shape at once, over all arms
    pack_size: int
    group_size: int  # the thresholds that advance in step, to fill a pack
    first_round: int  # the trainings that the arm starts with
    runs: int  # the most that it has left
    spread: int = 1  # the workers that one lane has to keep busy

    def size_for(self, trainings: int) -> int:
        """Return the size of the packs that a round is cut into, as many for each worker."""
        if self.spread == 1 or not trainings:
            return self.pack_size
        packs = self.spread * math.ceil(trainings / (self.spread * self.pack_size))
        return math.ceil(trainings / packs)


class GpuMemory(NamedTuple):
    """What a probe measured, in bytes."""

    free: int  # before the sweep
    fixed: int  # of any pack, the table included
    member: int

    def share(self, pack_size: int) -> float:
        needed = _HEADROOM * (self.fixed + self.member * pack_size) + _CONTEXT
        return 1 / min(max(1, int(self.free / needed)), round(1 / _GPU_SHARE))

    def largest_pack(self) -> int:
        room = (self.free - _CONTEXT) / _HEADROOM - self.fixed
        return max(1, int(room / max(self.member, 1)))


class Packing(NamedTuple):
    """Whether a model's runs can share a pack, and the sizes past which that gains nothing."""

    packs: bool
    on_cpu: int
    on_gpu: int

    @classmethod
    def of(cls, model: Model, dataset: Dataset) -> Self:
        """Ask the model. A user's module is trained to find out, so that is left to a worker."""
        return cls(model.packs(dataset), *(model.pack_size(dataset, gpu) for gpu in (False, True)))


@dataclass(frozen=True)
class Demand:
    arm: Arm
    packing: Packing
    first_round: int
    runs: int
    memory: GpuMemory | None = None
    questions: int = 1
    gpu_works: bool = True


def place(
    demands: Sequence[Demand], nodes: Sequence[Share], resources: Resources, runs_per_round: int
) -> dict[str, Placement]:
    """Return each arm's placement, by its id."""
    on_cpus = Share(resources.cpus, 0)
    shapes = [trial_share(d.arm, nodes, resources) if d.gpu_works else on_cpus for d in demands]
    workers, sizes, devices = _workers(shapes, nodes, resources), [], []
    for demand, shape in zip(demands, shapes, strict=True):
        own = math.ceil(_devices(shape, workers[shape], nodes, resources) / shapes.count(shape))
        size = resources.pack_size or _auto_size(demand, shape, own, runs_per_round)
        sizes.append(size if demand.packing.packs else 1)
        devices.append(1 if resources.pack_size else own)

    on_gpu = [
        (d, size) for d, size, shape in zip(demands, sizes, shapes, strict=True) if shape.gpus
    ]
    if on_gpu and resources.gpus is None:
        share = _share(on_gpu, workers[max(shapes)], nodes)
        shapes = [Share(shape.cpus, shape.gpus and share) for shape in shapes]
    if _slots(nodes, resources) == 1:  # or one shape's idle worker would starve the other for good
        shapes = [max(shapes)] * len(shapes)
    workers = _workers(shapes, nodes, resources)
    return {
        demand.arm.id: Placement(
            shape,
            workers[shape],
            size,
            group,
            demand.first_round,
            demand.runs,
            max(1, own // math.ceil(demand.questions / group)),
        )
        for demand, shape, size, own in zip(demands, shapes, sizes, devices, strict=True)
        for group in [max(1, size // runs_per_round)]
    }


def _devices(shape: Share, workers: int, nodes: Sequence[Share], resources: Resources) -> int:
    """Count what packs are spread over. Trials that share a GPU gain nothing from smaller ones."""
    if shape.gpus and resources.gpus is None:
        return min(workers, _gpus(nodes))
    return max(1, int(workers * (shape.gpus or 1)))


def _share(sized: Sequence[tuple[Demand, int]], workers: int, nodes: Sequence[Share]) -> float:
    """Return one share for all GPU arms, so that any of their workers can train any pack."""
    shares = [demand.memory.share(size) for demand, size in sized if demand.memory]
    if (gpus := _gpus(nodes)) > 1:  # Ray fills one GPU before it starts on the next
        packs = sum(math.ceil(demand.first_round / size) for demand, size in sized)
        shares.append(1 / max(1, min(packs, workers) // gpus))
    return max([_GPU_SHARE, *shares])


def _gpus(nodes: Sequence[Share]) -> int:
    return sum(int(node.gpus) for node in nodes)


def _auto_size(demand: Demand, shape: Share, workers: int, runs_per_round: int) -> int:
    """Cut the first round into equal packs of whole rounds, as many for each worker."""
    runs = demand.first_round
    largest = demand.packing.on_gpu if shape.gpus else demand.packing.on_cpu
    if demand.memory:
        largest = min(largest, demand.memory.largest_pack())
    packs = workers * math.ceil(runs / (workers * largest))
    size = max(1, math.ceil(runs / packs))
    if size < runs_per_round:
        return size
    return min(math.ceil(size / runs_per_round), largest // runs_per_round) * runs_per_round


def trial_share(arm: Arm, nodes: Sequence[Share], resources: Resources) -> Share:
    gpus, uses_gpu = resources.gpus, arm.model.uses_gpu(arm.dataset)
    if gpus is None:
        gpus = _GPU_SHARE if uses_gpu and _gpus(nodes) else 0
    asked = Share(resources.cpus, gpus)
    if not resources.autoscale and not any(asked.fits(node) for node in nodes):
        largest = max(nodes, key=lambda node: (node.gpus, node.cpus) if gpus else node.cpus)
        raise UserError(
            f"A trial asks for {asked.cpus} CPUs and {asked.gpus:g} GPUs, but the largest machine "
            f"has {largest.cpus} CPUs and {largest.gpus:g} GPUs. Lower --cpus or --gpus."
        )
    return asked if uses_gpu else Share(resources.cpus, 0)


def _slots(nodes: Sequence[Share], resources: Resources) -> int:
    """Return how many trials the CPUs hold at once."""
    room = sum(Share(resources.cpus, 0).fits(node) for node in nodes)
    asked = resources.workers or room
    return asked if resources.autoscale else min(room, asked)


def _workers(
    shapes: Sequence[Share], nodes: Sequence[Share], resources: Resources
) -> Mapping[Share, int]:
    """Share the CPUs out, GPU trials first, so that no shape's idle workers starve another's."""
    free, workers = _slots(nodes, resources), {}
    for later, shape in reversed(list(enumerate(sorted(set(shapes))))):
        room = free if resources.autoscale else sum(shape.fits(node) for node in nodes)
        workers[shape] = max(1, min(room, free - later))
        free -= workers[shape]
    return workers
