"""Replaying all of a function's GPU kernels with one launch."""

from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch import Tensor

from tabdoor_ray.models.neural.feed import Batch

Run = Callable[[Batch], Sequence[Tensor]]

_WARM_UPS = 3


def replayed(run: Run, example: Batch) -> Run:
    """Record `run`, which is called a few times first. Each replay overwrites the last results."""
    inputs = Batch(*(tensor.clone() for tensor in example))
    graph, stream = torch.cuda.CUDAGraph(), _stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(_WARM_UPS):
            run(inputs)
    torch.cuda.current_stream().wait_stream(stream)
    with torch.cuda.graph(graph, stream=stream):
        results = run(inputs)

    def replay(batch: Batch) -> Sequence[Tensor]:
        for kept, tensor in zip(inputs, batch, strict=True):
            kept.copy_(tensor)
        graph.replay()
        return results

    return replay


@cache
def _stream() -> torch.cuda.Stream:
    """One for all packs, since cuBLAS keeps a workspace for every stream that it has seen."""
    return torch.cuda.Stream()
