"""Typed settings, checked at construction, and the registries that name them."""

from collections.abc import Iterable, Mapping
from pkgutil import resolve_name
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from tabdoor_ray.errors import UserError, unknown


class Settings(BaseModel):
    """Frozen settings that refuse an unknown key."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            for key in given:
                if key not in cls.model_fields:
                    raise unknown("key", key, cls.model_fields)
        return given

    @classmethod
    def parse(cls, given: Any) -> Self:
        """Build from a user's mapping, raising `UserError` for the first thing wrong with it."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise UserError(_one_line(error)) from None


def _one_line(error: ValidationError) -> str:
    first = error.errors()[0]
    if first["type"] == "value_error":
        message = str(first["ctx"]["error"])
    elif first["type"] == "missing":
        message = "This key is required."
    else:
        message = f"{first['msg']}, not {first['input']!r}."
    place = ".".join(str(part) for part in first["loc"])
    return f"{place}: {message}" if place else message


def is_list(given: Any) -> bool:
    return isinstance(given, Iterable) and not isinstance(given, str | Mapping)


def as_list(given: Any) -> list[Any]:
    """Return a setting that takes one item or several as a list."""
    return list(given) if is_list(given) else [given]


def look_up(registry: Mapping[str, str], noun: str, name: object) -> Any:
    """Import the object that a registry lists as `module:attribute`, and nothing else of it."""
    if not isinstance(name, str) or name not in registry:
        raise unknown(noun, name, registry)
    return resolve_name(registry[name])
