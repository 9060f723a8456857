"""Two of pytorch-tabnet's layers, in forms with no loop over rows and no sort."""

from typing import Any

import torch
from torch import Tensor, nn

_NEWTON_STEPS = 7


def ghost_batches(rows: int, size: int) -> int:
    """Return how many ghost batches of at most `size` rows the library cuts a batch into."""
    return -(-rows // size)


class GhostBatchNorm(nn.Module):
    """Batch norm over each ghost batch, with the running statistics that a loop would leave."""

    def __init__(self, library_layer: Any) -> None:
        super().__init__()
        self.bn, self.size = library_layer.bn, library_layer.virtual_batch_size

    def forward(self, x: Tensor) -> Tensor:
        bn = self.bn
        if not self.training:
            scale = bn.weight * (bn.running_var + bn.eps).rsqrt()
            return torch.addcmul(bn.bias - bn.running_mean * scale, x, scale)
        ghosts = x.float().unflatten(0, (ghost_batches(len(x), self.size), -1))
        count, rows, _ = ghosts.shape
        mean = ghosts.mean(dim=1, keepdim=True)
        centred = ghosts - mean
        variance = (centred * centred).mean(dim=1, keepdim=True)
        with torch.no_grad():
            kept = 1 - bn.momentum
            ages = torch.arange(count - 1, -1, -1, device=x.device).view(-1, 1, 1)
            weights = bn.momentum * kept**ages
            bn.running_mean.mul_(kept**count).add_((weights * mean).sum(dim=(0, 1)))
            unbiased = (weights * variance).sum(dim=(0, 1)) * (rows / (rows - 1))
            bn.running_var.mul_(kept**count).add_(unbiased)
        return (centred * (bn.weight * (variance + bn.eps).rsqrt()) + bn.bias).flatten(0, 1)


class Entmax(nn.Module):
    """1.5-entmax over the last dimension: relu(x / 2 - tau)², with the tau that makes it sum to 1.

    Newton's method on the norm of relu(x / 2 - tau), which is convex, rises to tau from below.
    Only the last step is differentiated: at the root, that gives the exact gradient.
    """

    def forward(self, x: Tensor) -> Tensor:
        half = x.float() / 2
        half = half - half.detach().amax(dim=-1, keepdim=True)
        fixed, tau = half.detach(), torch.full_like(half[..., :1], -1.0)
        for _ in range(_NEWTON_STEPS):
            tau = _newton_step(fixed, tau)
        roots = (half - _newton_step(half, tau)).relu()
        return roots * roots


def _newton_step(half: Tensor, tau: Tensor) -> Tensor:
    excess = (half - tau).relu()
    norm = (excess * excess).sum(dim=-1, keepdim=True).sqrt()
    return tau + (norm - 1) * (norm / excess.sum(dim=-1, keepdim=True)).detach()
