"""A torch module: `--model trainables/torch_module.py:ResNet`.

It is built for each run from the table's counts of inputs and classes, and returns logits.
"""

from torch import Tensor, nn


class ResNet(nn.Module):
    def __init__(self, inputs: int, classes: int, width: int = 32, depth: int = 2) -> None:
        super().__init__()
        self.embed = nn.Linear(inputs, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(width),
                nn.Linear(width, 2 * width),
                nn.ReLU(),
                nn.Dropout(0.1),  # the layer packs, where `functional.dropout` trains alone
                nn.Linear(2 * width, width),
            )
            for _ in range(depth)
        )
        self.output = nn.Linear(width, classes)

    def forward(self, x: Tensor) -> Tensor:
        x = self.embed(x)
        for block in self.blocks:
            x = x + block(x)
        return self.output(x.relu())
