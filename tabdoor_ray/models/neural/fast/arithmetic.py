"""The precision and the kernels with which a device multiplies matrices."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch

from tabdoor_ray.patching import replaced


@dataclass(frozen=True)
class Arithmetic:
    """A way to multiply matrices on one device. The default is torch's own float32."""

    device: torch.device
    fast: bool = False  # the device's fastest kernels for float32 tensors
    mixed: bool = False  # forward passes in bfloat16, on float32 weights

    @classmethod
    def fastest(cls, device: torch.device) -> "Arithmetic":
        """Return the fastest way that this device offers."""
        if device.type == "cuda":
            return cls(device, True, torch.cuda.is_bf16_supported(including_emulation=False))
        # Allowing bfloat16 is the one way to have oneDNN multiply in place of MKL, which leaves
        # half of an AMD core idle. Without AMX, oneDNN still computes in full float32.
        has = torch.cpu.get_capabilities().get
        return cls(device, bool(has("avx512_bf16") and not has("amx_bf16")))

    @property
    def rounds(self) -> bool:
        """Whether products keep fewer digits than float32 has."""
        return self.mixed or (self.fast and self.device.type == "cuda")

    @property
    def name(self) -> str:
        """What a message calls it."""
        return "mixed precision" if self.mixed else "its fast kernels"

    def slower(self) -> "Arithmetic":
        """Return the next way down: from bfloat16 to the fast kernels, and from those to plain."""
        return Arithmetic(self.device, self.fast and self.mixed)

    def kernels(self) -> AbstractContextManager[None]:
        """Return a context in which float32 products use the chosen kernels."""
        if not self.fast:
            return nullcontext()
        if self.device.type == "cuda":
            # The older switch, since torch's compiler refuses to read the newer one.
            return replaced(torch.backends.cuda.matmul, "allow_tf32", True)
        return cpu_products("bf16")

    def autocast(self) -> torch.autocast:
        """Return a context for forward passes, which casts to bfloat16 if `mixed`."""
        return torch.autocast(self.device.type, torch.bfloat16, self.mixed, cache_enabled=False)


def cpu_products(precision: str) -> AbstractContextManager[None]:
    """Have MKL ("ieee") or oneDNN ("bf16") multiply float32 matrices."""
    onednn: Any = torch.backends.mkldnn
    return replaced(onednn.matmul, "fp32_precision", precision)


def onednn_multiplies() -> bool:
    """Whether `cpu_products` has given float32 products to oneDNN."""
    onednn: Any = torch.backends.mkldnn
    return bool(onednn.matmul.fp32_precision == "bf16")
