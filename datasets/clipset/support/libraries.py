"""The libraries that come with the whole job, but not with the reader alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

_PACKAGES = {"PIL": "pillow", "yaml": "pyyaml"}


@contextmanager
def naming_libraries(feature: str, *usual: str) -> Iterator[None]:
    """For imports. If one fails, the error names it, with those of the `usual` that are missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        module = (error.name or "").partition(".")[0]
        if module in ("clipset", "fdcomp"):  # On PyPI these names are other people's.
            raise
        missing = sorted({module, *(name for name in usual if find_spec(name) is None)})
        packages = " ".join(_PACKAGES.get(name, name) for name in missing)
        message = f"{feature} needs more than the reader: pip install {packages}"
        raise ModuleNotFoundError(message, name=error.name) from None
