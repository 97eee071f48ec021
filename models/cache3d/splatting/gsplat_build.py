"""gsplat compiles its kernels on first use, and begins by deleting the folder that it builds in."""

import fcntl
import os
import uuid
import warnings
from contextlib import ExitStack, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from clipset.support.weights import first_line


@cache
def has_gsplat() -> bool:
    """Whether its kernels are ready. If not, a warning says why."""
    failure = _load_in_turn() if find_spec("gsplat") else "the extra [gsplat] is not installed"
    if failure:
        warnings.warn(f"drawing Gaussians on the CPU, which is slower: {failure}", stacklevel=1)
    return not failure


def _load_in_turn() -> str | None:
    """One process builds. Those that wait meanwhile load its result, or take over its failure."""
    with ExitStack() as stack:
        try:
            path = _lock_file()
            path.parent.mkdir(parents=True, exist_ok=True)
            lock = stack.enter_context(path.open("a+", encoding="utf-8"))
            earlier = path.read_text(encoding="utf-8")
            fcntl.flock(lock, fcntl.LOCK_EX)
        except (OSError, ImportError):  # A read-only home, say. Compiled kernels may yet load.
            return _load()
        lock.seek(0)
        if (latest := lock.read()) != earlier:
            return latest.partition(" ")[2]
        if failure := _load():
            with suppress(OSError):  # The cause may be a full disk.
                os.truncate(lock.fileno(), 0)
                os.write(lock.fileno(), f"{uuid.uuid4().hex} {failure}".encode())
        return failure


def _lock_file() -> Path:
    from torch.utils.cpp_extension import get_default_build_root  # It needs setuptools.

    return Path(os.environ.get("TORCH_EXTENSIONS_DIR") or get_default_build_root(), "gsplat.lock")


def _load() -> str | None:
    try:
        from gsplat.cuda._backend import _C
    except Exception as error:
        return (
            f"gsplat could not build or load its kernels ({first_line(error)[:200]}); for the "
            "whole error, run: python -c 'import gsplat.cuda._backend'"
        )
    return "gsplat found no CUDA toolkit to compile its kernels" if _C is None else None
