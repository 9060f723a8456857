"""Fitting a sweep to the machines: each trial's share, how many at once, and the size of packs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tabdoor_ray.engine.run import Arm
from tabdoor_ray.errors import UserError
from tabdoor_ray.sweep.options import Resources

_GPU_SHARE = 0.25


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
    runs: int  # about how many the arm trains


@dataclass(frozen=True)
class Demand:
    arm: Arm
    at_once: int  # trainings in the first round
    in_all: int


def place(
    demands: Sequence[Demand], nodes: Sequence[Shape], resources: Resources, runs_per_round: int
) -> dict[str, Placement]:
    """Return each arm's placement, by its id."""
    shapes = {demand.arm: _shape(demand.arm, nodes, resources) for demand in demands}
    workers = _workers(list(dict.fromkeys(shapes.values())), nodes, resources)
    placements = {}
    for demand in demands:
        arm, shape = demand.arm, shapes[demand.arm]
        size = resources.pack_size
        if not arm.model.packs(arm.dataset):
            size = 1
        elif size is None:
            sharing = sum(other == shape for other in shapes.values())
            largest = arm.model.pack_size(arm.dataset, shape.gpus > 0)
            # Trials that share a GPU gain nothing from smaller packs: count the devices.
            devices = max(1, int(workers[shape] * (shape.gpus or 1)))
            size = _even_size(demand.at_once, -(-devices // sharing), largest, runs_per_round)
        placements[arm.id] = Placement(shape, workers[shape], size, demand.in_all)
    return placements


def _even_size(runs: int, workers: int, largest: int, runs_per_round: int) -> int:
    """Return a size that cuts `runs` into equal packs of whole rounds, some for each worker."""
    packs = workers * -(-runs // (workers * largest))
    size = max(1, -(-runs // packs))
    if size < runs_per_round:
        return size
    return min(-(-size // runs_per_round), largest // runs_per_round) * runs_per_round


def _shape(arm: Arm, nodes: Sequence[Shape], resources: Resources) -> Shape:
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
