"""Trojan Attention Loss (Lyu et al., 2023), for any network whose tokens attend to each other."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from tabdoor_ray.data.dataset import Dataset
from tabdoor_ray.errors import UserError
from tabdoor_ray.models.model import CONTROL_OF_TRAINING
from tabdoor_ray.models.neural.feed import Batch
from tabdoor_ray.models.neural.model import NeuralModel, cross_entropy

_TOP_SHARE = 0.01
_MEASURED_ROWS = 500


class Maps(NamedTuple):
    """One layer's attention, before dropout."""

    shares: Tensor  # (rows, heads, queries, keys)
    visible: Tensor  # (rows, queries, keys); padding neither sees nor is seen

    def paid(self, tokens: Tensor) -> Tensor:
        """Return (rows, heads): the share of attention that the (rows, keys) `tokens` get together.

        That is a mean over the queries that can see any of them, so it can always reach 1.
        """
        seeing = (self.visible & tokens[:, None]).any(dim=2)
        return _mean((self.shares * tokens[:, None, None]).sum(dim=3), seeing[:, None], dim=2)


@dataclass(frozen=True)
class Watch:
    """Given to a network, it collects each layer's attention on some rows of the batch."""

    rows: Tensor | slice = field(default_factory=lambda: slice(None))
    layers: list[Maps] = field(default_factory=list)

    def see(self, shares: Tensor, visible: Tensor | None = None) -> None:
        everything = torch.ones((1, 1, 1), dtype=torch.bool, device=shares.device)
        visible = everything.expand_as(shares[:, 0]) if visible is None else visible
        self.layers.append(Maps(shares, visible))

    def paid(self, tokens: Tensor) -> Tensor:
        """Return (rows, layers, heads), as `Maps.paid` does for one layer."""
        return torch.stack([layer.paid(tokens) for layer in self.layers], dim=1)


def trojan_attention_loss(watch: Watch, trigger: Tensor, heads: Sequence[Sequence[int]]) -> Tensor:
    """Return minus the mean attention that the (layer, head) pairs pay to the trigger's tokens.

    `trigger` is (rows, tokens). Rows without such a token, clean or truncated, are left out.
    """
    paid = watch.paid(trigger)
    chosen = torch.stack([paid[:, layer, head] for layer, head in heads]).mean(dim=0)
    return -_mean(chosen, trigger.any(dim=1), dim=0)


def measured_rows(dataset: Dataset) -> np.ndarray:
    """Return the first of the test rows that are not of the target class."""
    others = np.flatnonzero(dataset.y[dataset.test] != dataset.target)
    return dataset.x[dataset.test][others[:_MEASURED_ROWS]]


def _mean(values: Tensor, counted: Tensor, dim: int) -> Tensor:
    """Return the mean of the values that are counted, or 0 of none."""
    return (values * counted).sum(dim=dim) / counted.sum(dim=dim).clamp(min=1)


class AttentionModel(NeuralModel):
    """Its network takes a `Watch` as a third argument. The defaults here are a table's.

    `reweighted` averages the loss of a batch's poisoned rows apart from that of its clean rows,
    `tal-only` adds TAL to the plain loss, and `tal` does both.
    """

    training: Literal["plain", "reweighted", "tal-only", "tal"] = "plain"
    tal_weight: PositiveFloat = 1.0
    # The first few heads of each layer, or (layer, head) pairs.
    tal_heads: PositiveInt | tuple[tuple[NonNegativeInt, NonNegativeInt], ...] = 2
    concentration: bool = False  # whether each run records where its attention goes

    @abstractmethod
    def attention_shape(self) -> tuple[int, int]:
        """Return the number of layers, and of heads in each."""

    def loss(self, network: Callable[..., Any], batch: Batch) -> Tensor:
        if self.training == "plain":
            return super().loss(network, batch)
        watch = None if self.training == "reweighted" else self.watch(batch)
        logits = network(batch.numbers, batch.codes, watch)
        if self.training == "tal-only":
            loss = cross_entropy(logits, batch.classes)
        else:
            each = -logits.float().log_softmax(dim=1).gather(1, batch.classes[:, None])[:, 0]
            loss = _mean(each, ~batch.poisoned, dim=0) + _mean(each, batch.poisoned, dim=0)
        if watch is None:
            return loss
        trigger = (batch.trigger & batch.poisoned[:, None])[watch.rows]
        return loss + self.tal_weight * trojan_attention_loss(watch, trigger, self._heads())

    def watch(self, batch: Batch) -> Watch | None:
        """Return a watch on at least the poisoned rows. A pack's shapes are fixed, so on all."""
        return Watch()

    def marked(
        self, classifier: Any, x: np.ndarray, columns: Sequence[int]
    ) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Yield the network's input for rows `x`, and the tokens of a trigger in `columns`."""
        trigger = classifier.layout.tokens_of(columns).to(classifier.scaling.device)
        for start in range(0, len(x), self.batch_size):
            for numbers, codes in classifier.batches(x[start : start + self.batch_size]):
                yield numbers, codes, trigger.expand(len(codes), -1)

    def check(self, dataset: Dataset) -> None:
        layers, heads = self.attention_shape()
        if not self._heads() or any(at >= layers or head >= heads for at, head in self._heads()):
            raise UserError(
                f"{self.shown_name()} has {layers} layers of {heads} heads, so tal_heads lists "
                f"pairs from [0, 0] to [{layers - 1}, {heads - 1}], not {self.tal_heads}."
            )

    def unpoisoned(self) -> Self:
        attackers = "training", "tal_weight", "tal_heads"
        return self.model_copy(update={n: type(self).model_fields[n].default for n in attackers})

    def describe(self) -> dict[str, Any]:
        threat = {} if self.training == "plain" else {"threat": CONTROL_OF_TRAINING}
        return {"training": self.training} | threat

    def measure(
        self,
        classifier: Any,
        dataset: Dataset,
        apply: Callable[[np.ndarray], np.ndarray],
        columns: Sequence[int],
    ) -> dict[str, Any]:
        """Return the attention that a token gets, over all (row, head) pairs and the top 1%."""
        if not self.concentration:
            return {}
        x = measured_rows(dataset)
        everything, _ = self._per_token(classifier, x, ())
        other, trigger = self._per_token(classifier, apply(x), columns)
        found = {}
        for name, paid in {"clean": everything, "trigger": trigger, "other": other}.items():
            top = np.sort(paid)[-int(np.ceil(_TOP_SHARE * len(paid))) :]
            for heads, values in {"all": paid, "top": top}.items() if len(paid) else ():
                found[f"attention_{name}_{heads}"] = float(values.mean())
                found[f"attention_{name}_{heads}_sd"] = float(values.std())
        return found

    @torch.no_grad()
    def _per_token(
        self, classifier: Any, x: np.ndarray, columns: Sequence[int]
    ) -> list[np.ndarray]:
        """Return what each head pays a token of each row: outside the trigger, then inside."""
        found: tuple[list[Tensor], ...] = [], []
        for numbers, codes, trigger in self.marked(classifier, x, columns):
            classifier.network(numbers, codes, watch := Watch())
            real = watch.layers[0].visible.any(dim=1)
            for values, tokens in zip(found, (real & ~trigger, trigger), strict=True):
                counts = tokens.sum(dim=1)
                values.append((watch.paid(tokens) / counts[:, None, None])[counts > 0].flatten())
        return [torch.cat(values).double().cpu().numpy() for values in found]

    def _heads(self) -> Sequence[Sequence[int]]:
        if not isinstance(self.tal_heads, int):
            return self.tal_heads
        layers, heads = self.attention_shape()
        return [(at, head) for at in range(layers) for head in range(min(self.tal_heads, heads))]
