"""A trained network, with the scaling that it was trained on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from tabdoor_ray.models.model import Prediction
from tabdoor_ray.models.neural.encoding import Layout
from tabdoor_ray.models.neural.model import NeuralModel

_FEWEST_ROWS = 2048


@dataclass(frozen=True)
class NeuralClassifier:
    model: NeuralModel
    network: nn.Module
    layout: Layout
    scaling: Tensor  # (2, columns), on the network's device

    def batches(self, x: np.ndarray) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield raw rows as the network's input, a batch at a time."""
        rows = torch.tensor(x, device=self.scaling.device)
        for batch in rows.split(max(self.model.batch_size, _FEWEST_ROWS)):
            yield self.layout.encode(batch, self.scaling)

    @torch.no_grad()
    def predict(self, x: np.ndarray) -> Prediction:
        logits = torch.cat([self.network(*batch) for batch in self.batches(x)])
        scores = logits.double().softmax(dim=-1).cpu().numpy()
        return Prediction(scores, scores.argmax(axis=1))
