"""The libraries that `models` needs beyond the rest of c2v."""

from importlib.util import find_spec

from clipset.errors import InputError

LIBRARIES = ("diffusers", "einops", "lightning", "open_clip", "pydantic", "tensorboard")


def require_libraries() -> None:
    if missing := [name for name in LIBRARIES if find_spec(name) is None]:
        raise InputError(
            f"{', '.join(missing)}: not installed; install c2v with its extra [models]"
        )
