"""Select the device, precision and memory layout, and coordinate the processes (ranks) of `torchrun`."""

import os
import warnings

import joblib
import torch
from torch import Tensor, distributed, nn

MAX_LOADER_WORKERS = 16  # for each rank


def get_device() -> torch.device:
    """Return the GPU of this rank, or the CPU if there is none."""
    return torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu")


def require_gpu() -> None:
    """Raise `RuntimeError` unless torch can use a GPU. With an outdated driver, torch itself only warns."""
    with warnings.catch_warnings(record=True) as caught_warnings:
        warnings.simplefilter("always")
        if torch.cuda.is_available():
            return
    cause = str(caught_warnings[0].message) if caught_warnings else "It finds none."
    raise RuntimeError(
        f"This profile needs a GPU, and torch {torch.__version__} (CUDA {torch.version.cuda}) cannot use one. {cause} "
        "Update the driver, install a torch that was built for yours, or run the profile paper_cpu."
    )


def use_mixed_precision(device: torch.device) -> torch.autocast:
    """Return a context that computes in bfloat16 if `device` supports it natively. Emulation is slower than float32."""
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.autocast(device.type, torch.bfloat16, enabled=is_native)


def to_image(signals: Tensor) -> Tensor:
    """View (batch, samples) as (batch, 1, 1, samples). On a CPU the strides select the faster channels-last kernels."""
    return signals[:, None, :, None].permute(0, 3, 1, 2) if signals.is_cpu else signals[:, None, None]


def count_loader_workers(device: torch.device) -> int:
    """Return the number of `DataLoader` workers: none on a CPU, otherwise this rank's cores less one for training."""
    if device.type == "cpu":
        return 0
    # Not `OMP_NUM_THREADS`, which torchrun sets to 1.
    core_count = joblib.cpu_count() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return min(max(core_count - 1, 1), MAX_LOADER_WORKERS)


def get_rank() -> int:
    """Return the rank of this process. Rank 0 writes the files."""
    return distributed.get_rank() if distributed.is_initialized() else 0


def get_world_size() -> int:
    """Return the number of ranks."""
    return distributed.get_world_size() if distributed.is_initialized() else 1


def distribute_module(module: nn.Module) -> nn.Module:
    """Wrap `module` so that its gradients are averaged over the ranks."""
    return nn.parallel.DistributedDataParallel(module) if get_world_size() > 1 else module


def average_over_ranks(values: Tensor) -> Tensor:
    """Return the mean of `values` over the ranks, which is identical on all of them."""
    total = values.detach().clone()
    if get_world_size() > 1:
        distributed.all_reduce(total)
    return total / get_world_size()
