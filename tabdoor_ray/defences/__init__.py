"""Defences: each gives a verdict without being told the trigger, the target or the count."""

from collections.abc import Mapping
from typing import Any

from tabdoor_ray.defences.defence import Defence
from tabdoor_ray.settings import look_up

DEFENCES: dict[str, str] = {}


def parse_defence(given: Any) -> Defence:
    """Build one entry of a sweep's `defences`: a name, bare or as the `name` in a mapping."""
    if isinstance(given, Defence):
        return given
    settings = dict(given) if isinstance(given, Mapping) else {"name": given}
    defence: type[Defence] = look_up(DEFENCES, "defence", settings.pop("name", None))
    return defence.parse(settings)
