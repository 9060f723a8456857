"""Fitting a sweep to the machines: each trial's share, how many at once, and the size of packs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tabdoor_ray.engine.run import Arm
from tabdoor_ray.errors import UserError
from tabdoor_ray.sweep.options import Resources

_GPU_SHARE = 0.25  # the smallest that is chosen for a trial
_HEADROOM = 1.5  # over measured memory, for what compiling and the allocator add
_CONTEXT = 1 << 30  # bytes that a process takes on a GPU before any tensor


class Shape(NamedTuple):
    """What one trial holds."""

    cpus: int
    gpus: float

    def fits(self, node: "Shape") -> int:
        by_gpu = int(node.gpus) * int(1 / self.gpus) if self.gpus else node.cpus
        return min(node.cpus // self.cpus, by_gpu)


@dataclass(frozen=True)
class Placement:
    shape: Shape
    workers: int  # trials of this shape at once, over all arms
    pack_size: int
    group_size: int  # the thresholds that advance in step, to fill a pack
    first_round: int  # the trainings that the arm starts with
    runs: int  # the most that it has left


class GpuMemory(NamedTuple):
    """What a probe measured, in bytes."""

    total: int
    fixed: int  # of any pack, the table included
    member: int

    def share(self, pack_size: int) -> float:
        needed = _HEADROOM * (self.fixed + self.member * pack_size) + _CONTEXT
        return 1 / min(max(1, int(self.total / needed)), round(1 / _GPU_SHARE))

    def largest_pack(self) -> int:
        room = (self.total - _CONTEXT) / _HEADROOM - self.fixed
        return max(1, int(room / max(self.member, 1)))


@dataclass(frozen=True)
class Demand:
    arm: Arm
    first_round: int
    runs: int
    memory: GpuMemory | None = None


def place(
    demands: Sequence[Demand], nodes: Sequence[Shape], resources: Resources, runs_per_round: int
) -> dict[str, Placement]:
    """Return each arm's placement, by its id."""
    shapes = [trial_shape(demand.arm, nodes, resources) for demand in demands]
    workers = _workers(list(dict.fromkeys(shapes)), nodes, resources)
    sizes = []
    for demand, shape in zip(demands, shapes, strict=True):
        # Trials that share a GPU gain nothing from smaller packs, so count the devices.
        devices = max(1, int(workers[shape] * (shape.gpus or 1)))
        own = -(-devices // shapes.count(shape))
        packs = demand.arm.model.packs(demand.arm.dataset)
        size = resources.pack_size or _auto_size(demand, shape, own, runs_per_round)
        sizes.append(size if packs else 1)

    # All GPU arms take the share of the largest, so that any of their workers can train any pack.
    shares = [d.memory.share(size) for d, size in zip(demands, sizes, strict=True) if d.memory]
    if shares:
        shapes = [Shape(shape.cpus, shape.gpus and max(shares)) for shape in shapes]
        workers = _workers(list(dict.fromkeys(shapes)), nodes, resources)
    return {
        demand.arm.id: Placement(
            shape,
            workers[shape],
            size,
            max(1, size // runs_per_round),
            demand.first_round,
            demand.runs,
        )
        for demand, shape, size in zip(demands, shapes, sizes, strict=True)
    }


def _auto_size(demand: Demand, shape: Shape, workers: int, runs_per_round: int) -> int:
    """Cut the first round into equal packs of whole rounds, as many for each worker."""
    runs, largest = (
        demand.first_round,
        demand.arm.model.pack_size(demand.arm.dataset, shape.gpus > 0),
    )
    if demand.memory:
        largest = min(largest, demand.memory.largest_pack())
    packs = workers * -(-runs // (workers * largest))
    size = max(1, -(-runs // packs))
    if size < runs_per_round:
        return size
    return min(-(-size // runs_per_round), largest // runs_per_round) * runs_per_round


def trial_shape(arm: Arm, nodes: Sequence[Shape], resources: Resources) -> Shape:
    gpus = resources.gpus
    if gpus is None:
        gpus = _GPU_SHARE if any(node.gpus for node in nodes) else 0
    asked = Shape(resources.cpus, gpus)
    if not resources.autoscale and not any(asked.fits(node) for node in nodes):
        largest = max(nodes, key=lambda node: (node.gpus, node.cpus) if gpus else node.cpus)
        raise UserError(
            f"A trial asks for {asked.cpus} CPUs and {asked.gpus:g} GPUs, but the largest machine "
            f"has {largest.cpus} CPUs and {largest.gpus:g} GPUs. Lower --cpus or --gpus."
        )
    return asked if arm.model.uses_gpu(arm.dataset) else Shape(resources.cpus, 0)


def _workers(
    shapes: Sequence[Shape], nodes: Sequence[Shape], resources: Resources
) -> Mapping[Shape, int]:
    """Share the CPUs out, GPU trials first, so that no shape's idle workers starve another's."""
    free = sum(Shape(resources.cpus, 0).fits(node) for node in nodes)
    if resources.workers:
        free = resources.workers if resources.autoscale else min(free, resources.workers)
    workers = {}
    for later, shape in zip(range(len(shapes))[::-1], sorted(shapes)[::-1], strict=True):
        room = free if resources.autoscale else sum(shape.fits(node) for node in nodes)
        workers[shape] = max(1, min(room, free - later))
        free -= workers[shape]
    return workers
