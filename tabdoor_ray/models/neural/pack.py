"""Networks of one shape, stacked so that they train as one."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call, stack_module_state, vmap

from tabdoor_ray.models.neural.feed import Batch

State = dict[str, Tensor]


class Pack:
    """`state` has the parameters and buffers, each with the members as its first dimension."""

    def __init__(self, networks: Sequence[nn.Module]) -> None:
        self.size = len(networks)
        parameters, buffers = stack_module_state(list(networks))
        self.state: State = {
            name: t.detach().contiguous() for name, t in (parameters | buffers).items()
        }
        # A private copy: `functional_call` leaves a module with shared layers damaged.
        self.template = copy.deepcopy(networks[0])

    def each(
        self, function: Callable[[Callable[..., Any], Batch], Tensor], state: State, batch: Batch
    ) -> Tensor:
        """Stack `function(network, batch)` over the members, each on its own batch."""

        def member(state: State, batch: Batch) -> Tensor:
            return function(lambda *a, **k: functional_call(self.template, state, a, k), batch)

        if self.size > 1:
            return vmap(member)(state, batch)
        # Alone, a network is called plainly, so it may do what `vmap` cannot.
        alone = {name: tensor.squeeze(0) for name, tensor in state.items()}
        return member(alone, Batch(*(tensor[0] for tensor in batch)))[None]


@torch.no_grad()
def load_member(network: nn.Module, state: State, member: int) -> None:
    """Copy one member of a pack's state into a network of its own."""
    for name, tensor in (*network.named_parameters(), *network.named_buffers()):
        tensor.copy_(state[name][member])
