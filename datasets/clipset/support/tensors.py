"""Taking what users' own models return, without importing torch."""

from typing import Any


def from_tensor(value: Any) -> Any:
    """A torch tensor, on any device, as an array. Anything else stays as it is."""
    if not hasattr(value, "detach"):
        return value
    value = value.detach().cpu()
    may_lack_type = value.is_floating_point() and value.element_size() < 4  # As for bfloat16.
    return (value.float() if may_lack_type else value).numpy()
