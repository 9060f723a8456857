"""How a device multiplies matrices on the tuned path."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch


@dataclass(frozen=True)
class Arithmetic:
    """The default is torch's own float32."""

    device: torch.device
    fast: bool = False  # the device's fastest kernels for float32 tensors
    mixed: bool = False  # forward passes in bfloat16, on float32 weights

    @classmethod
    def tuned(cls, device: torch.device) -> "Arithmetic":
        if device.type == "cuda":
            return cls(device, True, torch.cuda.is_bf16_supported(including_emulation=False))
        # Allowing bfloat16 is the one way to have oneDNN multiply in place of MKL, which leaves
        # half of an AMD core idle. Without AMX, oneDNN still computes in full float32.
        has = torch.cpu.get_capabilities().get
        return cls(device, bool(has("avx512_bf16") and not has("amx_bf16")))

    def kernels(self) -> AbstractContextManager[None]:
        if not self.fast:
            return nullcontext()
        if self.device.type == "cuda":
            return matmul_precision(torch.backends.cuda.matmul, "tf32")
        return matmul_precision(torch.backends.mkldnn.matmul, "bf16")

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.mixed, cache_enabled=False)


@contextmanager
def matmul_precision(backend: Any, precision: str) -> Iterator[None]:
    before, backend.fp32_precision = backend.fp32_precision, precision
    try:
        yield
    finally:
        backend.fp32_precision = before
