"""One step of training for a whole pack: gradients, clipping and AdamW."""

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from tabdoor_ray.models.neural.feed import Batch
from tabdoor_ray.models.neural.model import NeuralModel
from tabdoor_ray.models.neural.pack import Pack, State


class Step:
    def __init__(self, model: NeuralModel, pack: Pack) -> None:
        self._model, self._pack = model, pack
        exempt = {id(parameter) for parameter in model.undecayed(pack.template)}
        self._decayed: dict[float, list[str]] = {}  # the trained parameters, by their weight decay
        for name, parameter in pack.template.named_parameters():
            if parameter.requires_grad:
                decay = 0.0 if id(parameter) in exempt else model.weight_decay
                self._decayed.setdefault(decay, []).append(name)
        self._names = [name for names in self._decayed.values() for name in names]
        trained = {name: pack.parameters[name] for name in self._names}
        # AdamW's own state: two running moments and a step count for each parameter.
        self.moments: list[State] = [
            {name: torch.zeros_like(tensor) for name, tensor in trained.items()},
            {name: torch.zeros_like(tensor) for name, tensor in trained.items()},
            {name: tensor.new_zeros((), dtype=torch.float32) for name, tensor in trained.items()},
        ]

    def __call__(self, batch: Batch) -> None:
        self.update(self.gradients(self._pack.state, batch)[1])

    def gradients(self, state: State, batch: Batch) -> tuple[Tensor, State]:
        """Return each member's loss, and its clipped gradients."""
        losses = self._pack.each(self._model.loss, state, batch)
        trained = [state[name] for name in self._names]
        # Members share no parameter, so the gradient of the sum is each member's own.
        gradients = torch.autograd.grad(losses.sum(), trained, materialize_grads=True)
        if self._model.clip is not None:
            gradients = _clipped(gradients, self._model.clip)
        named = zip(self._names, gradients, strict=True)
        return losses.detach(), {name: gradient.contiguous() for name, gradient in named}

    @torch.no_grad()
    def update(self, gradients: State) -> None:
        # The function, since the optimiser's class takes a second to import its compiler.
        for decay, names in self._decayed.items():
            tensors = self._pack.parameters, gradients, *self.moments
            weights, slopes, first, second, steps = ([of[name] for name in names] for of in tensors)
            adamw(
                *(weights, slopes, first, second, [], steps),
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=self._model.learning_rate,
                weight_decay=decay,
                eps=1e-8,
                maximize=False,
            )


def _clipped(gradients: tuple[Tensor, ...], largest: float) -> tuple[Tensor, ...]:
    """Clip each member's gradients by their own norm, as `clip_grad_norm_` would."""
    norms = torch.stack([gradient.reshape(len(gradient), -1).norm(dim=1) for gradient in gradients])
    factors = (largest / (norms.norm(dim=0) + 1e-6)).clamp(max=1)
    return tuple(g * factors.view(-1, *[1] * (g.ndim - 1)) for g in gradients)
