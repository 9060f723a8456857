"""TabNet (Arik and Pfister, 2021), as pytorch-tabnet builds it."""

from collections.abc import Callable
from typing import Any, ClassVar

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from pytorch_tabnet import sparsemax, tab_network
from torch import Tensor, nn
from torch.nn import functional as F

from tabdoor_ray.data.dataset import Dataset
from tabdoor_ray.models.neural.dropout import replace_layers
from tabdoor_ray.models.neural.encoding import Layout
from tabdoor_ray.models.neural.feed import Batch
from tabdoor_ray.models.neural.model import NeuralModel
from tabdoor_ray.models.tabnet_layers import Entmax, GhostBatchNorm, ghost_batches


class TabNet(NeuralModel):
    """With entmax masks and with categories as plain numbers, as in the paper."""

    name: ClassVar = "tabnet"
    libraries: ClassVar = ("torch", "pytorch-tabnet")
    default_rows: ClassVar = 500_000
    embeds_categories: ClassVar = False
    presets: ClassVar = {
        "paper": {
            "width": 64,
            "steps": 5,
            "shared": 2,
            "independent": 2,
            "batch_size": 1024,
            "epochs": 65,
        }
    }

    width: PositiveInt = 16  # of both the decision and the attention features
    steps: PositiveInt = 2
    shared: PositiveInt = 1
    independent: PositiveInt = 1
    gamma: float = Field(1.5, ge=1)
    momentum: float = Field(0.3, gt=0, le=1)
    sparsity: NonNegativeFloat = 1e-3
    ghost_batch_size: int = Field(128, ge=2)
    batch_size: int = Field(256, ge=2)
    learning_rate: PositiveFloat = 0.02
    clip: PositiveFloat | None = 1.0

    def library_network(self, layout: Layout) -> nn.Module:
        """Build the library's own module, unchanged."""
        return tab_network.TabNetNoEmbeddings(
            input_dim=layout.numbers,
            output_dim=layout.classes,
            n_d=self.width,
            n_a=self.width,
            n_steps=self.steps,
            gamma=self.gamma,
            n_independent=self.independent,
            n_shared=self.shared,
            virtual_batch_size=self.ghost_batch_size,
            momentum=self.momentum,
            mask_type="entmax",
        )

    def network(self, layout: Layout) -> nn.Module:
        return _Network(self.library_network(layout))

    def loss(self, network: Callable[..., Any], batch: Batch) -> Tensor:
        logits, negative_entropy = network(batch.numbers, batch.codes, with_sparsity=True)
        return F.cross_entropy(logits, batch.classes) - self.sparsity * negative_entropy

    def batch_size_on(self, dataset: Dataset) -> int:
        """Round the batch down, by under a row a ghost batch, so that those are equal."""
        rows = super().batch_size_on(dataset)
        return rows - rows % ghost_batches(rows, self.ghost_batch_size)

    def pack_size(self, dataset: Dataset, gpu: bool) -> int:
        if gpu:
            return max(4, 2**15 // self.batch_size)
        return min(max(1, 2**16 // (self.width * self.batch_size)), 16)


class _Network(nn.Module):
    """The library's module, with the two layers that `vmap` cannot batch in plain tensor form."""

    def __init__(self, tabnet: Any) -> None:
        super().__init__()
        replace_layers(tabnet, tab_network.GBN, GhostBatchNorm)
        replace_layers(tabnet, sparsemax.Entmax15, lambda _: Entmax())
        del tabnet.initial_bn  # never called
        groups = vars(tabnet.encoder).pop("group_attention_matrix")  # must follow to the GPU
        tabnet.encoder.register_buffer("group_attention_matrix", groups, persistent=False)
        self.tabnet = tabnet

    def forward(
        self, numbers: Tensor, codes: Tensor, with_sparsity: bool = False
    ) -> Tensor | tuple[Tensor, Tensor]:
        logits, negative_entropy = self.tabnet(numbers)
        return (logits, negative_entropy) if with_sparsity else logits
