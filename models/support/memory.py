"""Running out of GPU memory, as an error that says what to change."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from clipset.errors import InputError
from clipset.support.tensors import is_out_of_gpu_memory


@contextmanager
def advising_on_memory(activity: str, remedies: Sequence[str] = ()) -> Iterator[None]:
    """`remedies` are options to give, the most promising first."""
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_gpu_memory(error):
            raise
        advice = ", or ".join([*remedies, "a GPU with more free memory"])
        # Torch's first sentences give the sizes, and the rest is about its allocator.
        sizes = ". ".join(str(error).partition("\n")[0].split(". ")[1:3])
        detail = f" ({sizes})" if sizes else ""
        raise InputError(f"the GPU ran out of memory {activity}{detail}; try {advice}") from error
