"""Time and peak memory of a network, on a GPU if there is one. Memory on a CPU needs Linux."""

import multiprocessing
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import torch

from annotate.devices import default_device

Result = TypeVar("Result")

DEVICE = default_device()
ON_GPU = DEVICE.type == "cuda"
HALF_ON_GPU = torch.float16 if ON_GPU else torch.float32


def hardware() -> str:
    return torch.cuda.get_device_name() if ON_GPU else f"{torch.get_num_threads()} CPU threads"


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
    if ON_GPU:
        torch.cuda.reset_peak_memory_stats()
    else:
        Path("/proc/self/clear_refs").write_text("5")
    return peak_bytes()


def peak_bytes() -> int:
    if ON_GPU:
        return torch.cuda.max_memory_allocated()
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
