"""Embedding all of a table's categories in one lookup."""

from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor, nn


class CategoryEmbedding(nn.Embedding):
    """(rows, codes) -> (rows, codes, width), with the columns' tables laid end to end."""

    starts: Tensor

    def __init__(self, cardinalities: Sequence[int], width: int) -> None:
        *starts, total = accumulate(cardinalities, initial=0)
        super().__init__(total, width)
        self.register_buffer("starts", torch.tensor(starts), persistent=False)

    def forward(self, codes: Tensor) -> Tensor:
        return super().forward(codes + self.starts)
