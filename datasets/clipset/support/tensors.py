"""Taking what users' own models return or raise, without importing torch."""

import re
from typing import Any


def from_tensor(value: Any) -> Any:
    """A torch tensor, on any device, as an array. Anything else stays as it is."""
    if not hasattr(value, "detach"):
        return value
    value = value.detach().cpu()
    may_lack_type = value.is_floating_point() and value.element_size() < 4  # As for bfloat16.
    return (value.float() if may_lack_type else value).numpy()


def is_out_of_gpu_memory(error: RuntimeError) -> bool:
    """In the words of torch's allocator and the driver, or in those of cuBLAS and cuDNN."""
    return bool(re.search(r"out of memory|ALLOC(ATION)?_FAILED", str(error)))
