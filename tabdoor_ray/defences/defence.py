"""The protocol that every defence follows."""

from abc import ABC
from typing import Any, ClassVar

from tabdoor_ray.data.dataset import Dataset
from tabdoor_ray.models.model import Model
from tabdoor_ray.settings import Settings


class Defence(Settings, ABC):
    name: ClassVar[str]

    def check(self, model: Model, dataset: Dataset) -> None:
        """Raise `UserError` if it cannot defend `model` on `dataset`."""

    def key(self) -> Any:
        """Return JSON that holds all of the defence that can change a result."""
        return self.name, self.model_dump(mode="json")
