"""What a neural model must say about itself for the trainer to train it."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from tabdoor_ray.data.dataset import Dataset
from tabdoor_ray.data.overlay import Overlay
from tabdoor_ray.models.model import Model, Worker
from tabdoor_ray.models.neural.encoding import Layout
from tabdoor_ray.models.neural.feed import Batch, Feed

if TYPE_CHECKING:
    from tabdoor_ray.models.neural.classifier import NeuralClassifier

FEWEST_EPOCHS, MOST_EPOCHS = 4, 40


def cross_entropy(logits: Tensor, classes: Tensor) -> Tensor:
    """Return torch's mean loss in a third of the kernels that `vmap` makes of torch's own."""
    return logits.T.float().log_softmax(dim=0).gather(0, classes[None]).sum() * (-1 / len(classes))


class NeuralModel(Model):
    """Training settings, with a network and its loss. The optimiser is AdamW."""

    libraries: ClassVar[tuple[str, ...]] = ("torch",)
    default_rows: ClassVar[int] = 1_500_000  # the rows that the default epochs add up to
    embeds_categories: ClassVar[bool] = True  # or they go in as plain numbers

    epochs: PositiveInt | None = None
    batch_size: int = Field(128, ge=2)
    learning_rate: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 0.0
    clip: PositiveFloat | None = None  # the largest gradient norm
    patience: PositiveInt | None = None  # epochs without a better validation score before it stops

    @abstractmethod
    def network(self, layout: Layout) -> nn.Module:
        """Build a module from (rows, numbers) and (rows, codes) to (rows, classes) logits."""

    def loss(self, network: Callable[..., Any], batch: Batch) -> Tensor:
        """Return one member's loss on its own batch."""
        return cross_entropy(network(batch.numbers, batch.codes), batch.classes)

    def undecayed(self, network: nn.Module) -> Sequence[Tensor]:
        """Return the parameters that take no weight decay."""
        return ()

    def layout(self, dataset: Dataset) -> Layout:
        return Layout.of(dataset, self.embeds_categories)

    def feed(self, overlays: Sequence[Overlay], device: torch.device) -> Feed:
        return Feed(overlays, self.layout(overlays[0].dataset), device)

    def epochs_on(self, dataset: Dataset) -> int:
        enough = round(self.default_rows / dataset.n_train)
        return self.epochs or min(max(enough, FEWEST_EPOCHS), MOST_EPOCHS)

    def batch_size_on(self, dataset: Dataset) -> int:
        return min(self.batch_size, dataset.n_train)

    def train(self, overlays: Sequence[Overlay], worker: Worker) -> "list[NeuralClassifier]":
        from tabdoor_ray.models.neural.trainer import train

        return train(self, overlays, worker)

    def uses_gpu(self, dataset: Dataset) -> bool:
        return True

    def packs(self, dataset: Dataset) -> bool:
        return True
