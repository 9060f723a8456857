"""The Tune trainable: one trial trains one pack, on an actor that is reused for the next."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import ray
from ray import tune
from ray.experimental import internal_kv

from tabdoor_ray.engine.resources import Placement, Shape
from tabdoor_ray.engine.run import Arm, Pack
from tabdoor_ray.engine.sharing import SharedTable
from tabdoor_ray.engine.train import train_pack
from tabdoor_ray.errors import UserError, cause
from tabdoor_ray.models.model import Watcher, Worker

CHECKPOINT_SECONDS = 15  # a shorter training is cheaper to repeat than to save
_LARGEST_CHECKPOINT = 1 << 28  # bytes; Ray's key-value store takes no message over twice this
_NAMESPACE = b"tabdoor-checkpoints"

Shipped = tuple[SharedTable, ray.ObjectRef, float | None]  # the fields of an arm


def ship(arms: Sequence[Arm]) -> dict[str, Shipped]:
    tables = {dataset: SharedTable.of(dataset) for dataset in {arm.dataset for arm in arms}}
    return {arm.id: (tables[arm.dataset], ray.put(arm.model), arm.cutoff) for arm in set(arms)}


def request(shape: Shape) -> tune.PlacementGroupFactory:
    return tune.PlacementGroupFactory([{"CPU": shape.cpus, "GPU": shape.gpus}])


def forget_checkpoint(pack: Pack) -> None:
    internal_kv._internal_kv_del(pack.id, namespace=_NAMESPACE)


class PackTrainable(tune.Trainable):
    """Its configuration is a `pack`, that pack's `placement`, and whether to stay `plain`."""

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        return request(config["placement"].shape)

    def setup(self, config: dict[str, Any], arms: Mapping[str, Shipped] | None = None) -> None:
        self._shipped = arms or {}
        self._table = cache(SharedTable.get)
        self._model: Callable[[ray.ObjectRef], Any] = cache(ray.get)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        pack: Pack = self.config["pack"]
        placement: Placement = self.config["placement"]
        dataset, model, cutoff = self._shipped[pack.arm]
        try:
            arm = Arm(self._table(dataset), self._model(model), cutoff)
        except (ray.exceptions.RaySystemError, UserError) as error:  # it lacks a library, or room
            reason = cause(getattr(error, "client_exc", error))
            records = [run.record(cause=reason) for run in pack.runs]
            return {"done": True, "records": records, "notes": []}
        watcher = Checkpoints(pack)
        cpus, gpus = placement.shape
        worker = Worker(cpus, gpus > 0, not self.config["plain"], placement.runs, watcher)
        records = train_pack(arm, pack, worker)
        if spoilt := [r["cause"] for r in records if "CUDA error" in (r["cause"] or "")]:
            # Every later call would fail too. Tune replaces the worker, and the pack is retried.
            raise RuntimeError(spoilt[0])
        if watcher.used:
            forget_checkpoint(pack)
        where = {"node": ray.get_runtime_context().get_node_id()[:8], "gpu_share": gpus}
        return {"done": True, "records": [r | where for r in records], "notes": watcher.notes}


class Checkpoints(Watcher):
    """Keeps a long training's state on the head node, where it outlives any worker or node."""

    def __init__(self, pack: Pack) -> None:
        self.notes: list[str] = []
        self.used = pack.tries > 0
        self._pack = pack
        self._trainings = 0  # a pack that is halved or retrained trains several times
        self._saved = time.monotonic()

    def checkpoint(self) -> bytes | None:
        self._trainings += 1
        if self._trainings > 1 or not self._pack.tries:
            return None
        return internal_kv._internal_kv_get(self._pack.id, namespace=_NAMESPACE)

    def epoch(self, scores: Sequence[float], state: Callable[[], bytes]) -> None:
        if self._trainings == 1 and time.monotonic() - self._saved >= CHECKPOINT_SECONDS:
            if len(saved := state()) <= _LARGEST_CHECKPOINT:
                internal_kv._internal_kv_put(self._pack.id, saved, namespace=_NAMESPACE)
                self.used = True
            self._saved = time.monotonic()

    def note(self, line: str) -> None:
        self.notes.append(line)
