"""Training a pack, epoch by epoch, and keeping each member's best one."""

import io
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tabdoor_ray.data.overlay import Overlay
from tabdoor_ray.models.model import Worker
from tabdoor_ray.models.neural.classifier import NeuralClassifier
from tabdoor_ray.models.neural.dropout import SeededDropout, replace_layers
from tabdoor_ray.models.neural.encoding import Layout
from tabdoor_ray.models.neural.feed import Batch, Feed
from tabdoor_ray.models.neural.model import NeuralModel
from tabdoor_ray.models.neural.pack import Pack, load_member
from tabdoor_ray.models.neural.step import Step
from tabdoor_ray.seeds import derive_seed


def train(
    model: NeuralModel, overlays: Sequence[Overlay], worker: Worker
) -> list[NeuralClassifier]:
    """Train one network for each overlay, each with its own weights, poison, scaling and order."""
    training = Training(model, overlays, worker)
    if checkpoint := worker.watcher.checkpoint():
        training.restore(checkpoint)
    while not training.done:
        worker.watcher.epoch(training.epoch(), training.checkpoint)
    return training.classifiers()


def new_network(model: NeuralModel, layout: Layout, seed: int) -> nn.Module:
    """Build a network on the CPU, whose weights and dropout depend on `seed` alone."""
    with torch.random.fork_rng(devices=[]):  # torch's layers draw from the global generator
        torch.default_generator.manual_seed(derive_seed(seed, "weights"))
        network = model.network(layout)
        replace_layers(network, nn.Dropout, lambda layer: SeededDropout(layer.p))
    return network


class Training:
    """A pack in training. It starts from new networks, unless it is given `networks`."""

    def __init__(
        self,
        model: NeuralModel,
        overlays: Sequence[Overlay],
        worker: Worker,
        networks: Sequence[nn.Module] | None = None,
    ) -> None:
        torch.set_num_threads(worker.threads)
        device = torch.device("cuda" if worker.gpu and torch.cuda.is_available() else "cpu")
        self._model, self._dataset, self._seed = model, overlays[0].dataset, overlays[0].seed
        self._layout, self._batch_size = (
            model.layout(self._dataset),
            model.batch_size_on(self._dataset),
        )
        networks = networks or [new_network(model, self._layout, each.seed) for each in overlays]
        self._networks = [network.to(device).train() for network in networks]
        self.pack = Pack(self._networks)
        self.feed = Feed(overlays, self._layout, device)
        self.step = Step(model, self.pack)

        self._epochs = torch.zeros((), dtype=torch.int64)
        self._best = {name: tensor.detach().clone() for name, tensor in self.pack.state.items()}
        self._best_scores = torch.full((self.pack.size,), -torch.inf, dtype=torch.float64)
        self._best_epochs = torch.zeros(self.pack.size, dtype=torch.int64)

    @property
    def done(self) -> bool:
        return (
            self._epochs.item() == self._model.epochs_on(self._dataset) or not self._patient.any()
        )

    def epoch(self) -> list[float]:
        """Train on every row once, and return each member's validation score."""
        number = int(self._epochs)
        self.pack.template.train()
        with torch.random.fork_rng(devices=[] if self.feed.scalings.is_cpu else None):
            torch.manual_seed(derive_seed(self._seed, number))  # for a user's own random layers
            for batch in self.feed.epoch(number, self._batch_size):
                self.step(batch)
        scores = self._validate()
        # The first epoch always counts, so that a member that is only ever NaN is seen to be.
        better = ((scores > self._best_scores) & self._patient) | (number == 0)
        self._epochs += 1
        self._best_scores[better], self._best_epochs[better] = scores[better], self._epochs
        for name, tensor in self.pack.state.items():
            self._best[name][better] = tensor.detach()[better]
        return scores.tolist()

    def classifiers(self) -> list[NeuralClassifier]:
        for member, network in enumerate(self._networks):
            load_member(network, self._best, member)
        return [
            NeuralClassifier(self._model, network.eval(), self._layout, scaling)
            for network, scaling in zip(self._networks, self.feed.scalings, strict=True)
        ]

    def checkpoint(self) -> bytes:
        file = io.BytesIO()
        torch.save(self._tensors(), file)
        return file.getvalue()

    @torch.no_grad()
    def restore(self, checkpoint: bytes) -> None:
        saved = torch.load(io.BytesIO(checkpoint), map_location="cpu", weights_only=True)
        for tensor, value in zip(self._tensors(), saved, strict=True):
            tensor.copy_(value)

    def _tensors(self) -> list[Tensor]:
        states = self.pack.state, self._best, *self.step.moments
        progress = self._epochs, self._best_scores, self._best_epochs
        return [*(tensor for state in states for tensor in state.values()), *progress]

    @property
    def _patient(self) -> Tensor:
        """Which members would still be training if they were alone."""
        return self._epochs - self._best_epochs < (self._model.patience or torch.inf)

    @torch.no_grad()
    def _validate(self) -> Tensor:
        """Score by accuracy, as the paper does, or by minus the loss where one class is rare."""

        def total(network: Callable[..., Any], batch: Batch) -> Tensor:
            logits = network(batch.numbers, batch.codes).float()
            if self._dataset.has_rare_class:
                return -F.cross_entropy(logits, batch.classes, reduction="sum")
            return (
                logits.argmax(dim=-1) == batch.classes
            ).sum() + 0 * logits.sum()  # NaN if any is

        self.pack.template.eval()
        batches = self.feed.validation(4 * self._batch_size)
        totals = [self.pack.each(total, self.pack.state, batch) for batch in batches]
        scores = torch.stack(totals).double().sum(dim=0).cpu() / self._dataset.n_validation
        return scores.nan_to_num(-torch.inf)
