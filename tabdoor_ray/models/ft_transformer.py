"""FT-Transformer (Gorishniy et al., 2021), as rtdl_revisiting_models builds it."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import rtdl_revisiting_models as rtdl
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator
from torch import Tensor, nn

from tabdoor_ray.data.dataset import Dataset
from tabdoor_ray.errors import UserError
from tabdoor_ray.models.neural.encoding import Layout
from tabdoor_ray.models.neural.model import NeuralModel


class FTTransformer(NeuralModel):
    """A token for each feature, and a transformer with ReGLU over them."""

    name: ClassVar = "ft-transformer"
    libraries: ClassVar = ("torch", "rtdl_revisiting_models")
    default_rows: ClassVar = 200_000
    presets: ClassVar = {
        "paper": {
            "width": 424,
            "heads": 8,
            "attention_dropout": 0.038,
            "dropout": 0.252,
            "learning_rate": 3.76e-5,
            "weight_decay": 1.24e-4,
            "batch_size": 1024,
            "epochs": 50,
            "patience": 16,
        }
    }

    width: PositiveInt = 16
    depth: PositiveInt = 2
    heads: PositiveInt = 2
    attention_dropout: float = Field(0.0, ge=0, lt=1)
    dropout: float = Field(0.0, ge=0, lt=1)  # in the feed-forward layers
    learning_rate: PositiveFloat = 3e-3
    weight_decay: NonNegativeFloat = 1e-5

    @model_validator(mode="after")
    def _check_heads(self) -> Self:
        if self.width % self.heads:
            raise UserError(f"width must be a multiple of heads, not {self.width} of {self.heads}.")
        return self

    def library_network(self, layout: Layout) -> nn.Module:
        """Build the library's own module, unchanged."""
        return rtdl.FTTransformer(
            n_cont_features=layout.numbers,
            cat_cardinalities=list(layout.cardinalities),
            d_out=layout.classes,
            n_blocks=self.depth,
            d_block=self.width,
            attention_n_heads=self.heads,
            attention_dropout=self.attention_dropout,
            ffn_d_hidden_multiplier=4 / 3,
            ffn_dropout=self.dropout,
            residual_dropout=0.0,
        )

    def network(self, layout: Layout) -> nn.Module:
        return _Network(self.library_network(layout))

    def undecayed(self, network: Any) -> Sequence[Tensor]:
        return network.transformer.make_parameter_groups()[1]["params"]

    def pack_size(self, dataset: Dataset, gpu: bool) -> int:
        cells = self.batch_size * self.width * (len(dataset.columns) + 1)
        return min(max(1, (2**23 if gpu else 2**17) // cells), 30)


class _Network(nn.Module):
    """The library's module, spared the last block's work on tokens that nothing reads."""

    def __init__(self, transformer: Any) -> None:
        super().__init__()
        last = transformer.backbone.blocks[-1]
        last["ffn_normalization"].register_forward_pre_hook(_first_token)
        self.transformer = transformer

    def forward(self, numbers: Tensor, codes: Tensor) -> Tensor:
        return self.transformer(*(part if part.shape[1] else None for part in (numbers, codes)))


def _first_token(_: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    return inputs[0][:, :1]
