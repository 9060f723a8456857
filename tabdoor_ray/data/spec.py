"""Where a dataset comes from, as a sweep file or the flags say it."""

from typing import Any

from pydantic import Field, model_validator

from tabdoor_ray.data.column import Value
from tabdoor_ray.settings import Settings


class DataSpec(Settings):
    """A built-in dataset by `name`, or the user's own table at `source`."""

    name: str | None = None
    source: Any = None  # a path, or a data frame
    label: str | int | None = None  # a name, or a position
    target: Value | None = None
    sample: int | None = Field(None, gt=0)  # rows drawn from the table before it is split

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given
