"""Time and peak memory of a network, on a GPU if there is one. Memory on a CPU needs Linux."""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

import torch

from clipset.support.devices import default_device, describe_device
from eval import peak_memory

Result = TypeVar("Result")

DEVICE = default_device()
ON_GPU = DEVICE.type == "cuda"
HALF_ON_GPU = torch.float16 if ON_GPU else torch.float32


def hardware() -> str:
    return describe_device(DEVICE)


def in_fresh_process(function: Callable[..., Result], *arguments: Any) -> Result:
    """So that no memory or warm cache is left over from the contender before."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def best_seconds(run: Callable[[], object], repeats: int) -> float:
    synchronise = torch.cuda.synchronize if ON_GPU else torch.cpu.synchronize
    times = []
    for _ in range(repeats):
        synchronise()
        start = time.perf_counter()
        run()
        synchronise()
        times.append(time.perf_counter() - start)
    return min(times)


def reset_peak_bytes() -> int:
    """Forget the peak so far, and give what is in use now."""
    if (in_use := peak_memory.reset_peak_bytes(DEVICE)) is None:
        raise OSError("measuring memory on a CPU needs Linux")
    return in_use


def peak_bytes() -> int:
    return peak_memory.peak_bytes(DEVICE)
