"""The device and precision of a run, and the process group that torchrun starts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

import torch
from torch import Tensor, distributed

from galaxy_data.common.errors import GalaxyError
from galaxy_model.config import RuntimeConfig
from galaxy_model.runtime.allocator import configure_cpu_memory
from galaxy_model.runtime.choices import Device, Precision

# A CPU is fastest on micro-batches that fit its cache.
_MICRO_BATCH_TOKENS = {Device.CPU: 3500, Device.MPS: 8000, Device.CUDA: 16_000}
# The other ranks wait at a barrier while rank 0 indexes a large corpus.
_PROCESS_GROUP_TIMEOUT = timedelta(hours=2)


@dataclass(frozen=True)
class DeviceContext:
    device: torch.device
    use_bf16: bool
    micro_batch_tokens: int
    rank: int = 0
    world_size: int = 1

    @classmethod
    def create(cls, config: RuntimeConfig | None = None, rank: int = 0, world_size: int = 1) -> Self:
        config = config or RuntimeConfig()
        device_type = _select_device_type(config.device)
        device_name = (
            f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if device_type == Device.CUDA else device_type.value
        )
        if device_type == Device.CPU:
            configure_cpu_memory()
        is_auto = config.precision == Precision.AUTO
        use_bf16 = _has_native_bf16(device_type) if is_auto else config.precision == Precision.BF16
        micro_batch_tokens = config.micro_batch_tokens or _MICRO_BATCH_TOKENS[device_type]
        return cls(torch.device(device_name), use_bf16, micro_batch_tokens, rank, world_size)

    @property
    def is_main_process(self) -> bool:
        return self.rank == 0

    @property
    def dtype(self) -> torch.dtype:
        """The dtype of activations under `autocast`."""
        return torch.bfloat16 if self.use_bf16 else torch.float32

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.use_bf16)

    @contextmanager
    def select_kernels(self) -> Iterator[None]:
        """Disable oneDNN in fp32. It compiles a kernel for each new shape, which pays off only in bf16."""
        was_enabled = torch.backends.mkldnn.enabled
        torch.backends.mkldnn.enabled = was_enabled and self.use_bf16  # type: ignore[assignment]
        try:
            yield
        finally:
            torch.backends.mkldnn.enabled = was_enabled

    def all_reduce_sum(self, values: Tensor) -> Tensor:
        if self.world_size > 1:
            distributed.all_reduce(values)
        return values

    def broadcast_value(self, value: float) -> float:
        """Return rank 0's `value` on every rank."""
        if self.world_size == 1:
            return value
        return self.all_reduce_sum(torch.tensor(value if self.is_main_process else 0.0, device=self.device)).item()

    @contextmanager
    def main_process_first(self) -> Iterator[None]:
        if not self.is_main_process:
            distributed.barrier()
        yield
        if self.is_main_process and self.world_size > 1:
            distributed.barrier()


def _select_device_type(requested: Device) -> Device:
    is_available = {
        Device.CUDA: torch.cuda.is_available(),
        Device.MPS: torch.backends.mps.is_available(),
        Device.CPU: True,
    }
    if requested == Device.AUTO:
        return next(device_type for device_type in is_available if is_available[device_type])
    if not is_available[requested]:
        raise GalaxyError(f"torch finds no {requested} device on this machine")
    return requested


def _has_native_bf16(device_type: Device) -> bool:
    if device_type == Device.CUDA:
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device_type == Device.CPU and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@contextmanager
def init_distributed(config: RuntimeConfig) -> Iterator[DeviceContext]:
    """Join the process group that torchrun's environment variables describe, if there is one."""
    rank, world_size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    context = DeviceContext.create(config, rank, world_size)
    if world_size == 1:
        yield context
        return
    is_cuda = context.device.type == Device.CUDA
    if is_cuda:
        torch.cuda.set_device(context.device)
    distributed.init_process_group("nccl" if is_cuda else "gloo", timeout=_PROCESS_GROUP_TIMEOUT)
    try:
        yield context
    finally:
        distributed.destroy_process_group()
