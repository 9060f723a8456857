"""Datasets x models x triggers, each at fixed rates or searched for its threshold."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import Field, PlainValidator, model_validator

from tabdoor_ray.attacks import parse_attack
from tabdoor_ray.attacks.trigger import Attack
from tabdoor_ray.defences import parse_defence
from tabdoor_ray.defences.defence import Defence
from tabdoor_ray.errors import UserError
from tabdoor_ray.settings import Settings
from tabdoor_ray.sweep.datasets import Spec, check_kinds, parse_dataset
from tabdoor_ray.sweep.models import ModelEntry
from tabdoor_ray.sweep.options import Budget, Grid, Rate, Resources, SearchOptions
from tabdoor_ray.sweep.variants import Variant, expand


@dataclass(frozen=True, eq=False)
class TriggerEntry:
    attack: Attack
    grid: Grid | None  # its own, in place of the sweep's


def _trigger_entry(given: Any) -> TriggerEntry:
    if not isinstance(given, Mapping) or "grid" not in given:
        return TriggerEntry(parse_attack(given), None)
    settings = dict(given)
    grid = Grid.parse(settings.pop("grid"))
    return TriggerEntry(parse_attack(settings), grid)


def _each(parse: Any, optional: bool = False) -> PlainValidator:
    def validate(entries: Any) -> Any:
        variants = () if entries is None else expand(entries, parse)
        if not (variants or optional):
            raise UserError("Give at least one.")
        return variants

    return PlainValidator(validate)


class Sweep(Settings):
    """The content of a sweep file."""

    name: str | None = None
    seed: int = Field(0, ge=0)
    datasets: Annotated[tuple[Variant[Spec], ...], _each(parse_dataset)]
    models: Annotated[tuple[Variant[ModelEntry], ...], _each(ModelEntry.parse)]
    triggers: Annotated[tuple[Variant[TriggerEntry], ...], _each(_trigger_entry)] = Field(
        "tabdoor", validate_default=True
    )
    defences: Annotated[tuple[Variant[Defence], ...], _each(parse_defence, optional=True)] = ()
    search: SearchOptions = SearchOptions()
    grid: Grid | None = None
    cutoff: Rate | None = None  # the least probability of the target class that answers it
    resources: Resources = Resources()
    budget: Budget = Budget()

    @model_validator(mode="after")
    def _check_kinds(self) -> Self:
        parts = [
            *(each.item.model for each in self.models),
            *(each.item.attack for each in self.triggers),
            *(each.item for each in self.defences),
        ]
        check_kinds([each.item for each in self.datasets], parts)
        return self

    def describe(self) -> dict[str, Any]:
        """Return the settings as JSON, without any data frame or model object."""
        lists = {name: value for name, value in self if isinstance(value, tuple)}
        given = {name: [variant.given for variant in value] for name, value in lists.items()}
        return given | self.model_dump(mode="json", exclude=set(lists))
