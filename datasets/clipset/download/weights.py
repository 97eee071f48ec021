"""Filling the caches of pretrained weights, so that later commands need no network."""

from collections.abc import Callable, Mapping
from pathlib import Path

from clipset.errors import InputError
from clipset.support.terminal import printable
from clipset.support.weights import first_line, read_checkpoint

Fetch = Callable[[], Path]


def download_weights(wanted: Mapping[str, Fetch]) -> None:
    """Fetch each model and say where it is. One that cannot be had does not stop the others."""
    missing = []
    for name, fetch in wanted.items():
        try:
            outcome = str(fetch())
        except InputError as error:
            missing.append(name)
            outcome = f"failed: {error}"
        print(printable(f"{name}: {outcome}"), flush=True)
    if missing:
        raise InputError(f"could not get {', '.join(missing)}; the causes are above")


def fetch_checkpoint(url: str, path: Path) -> Path:
    """Download to `path` unless it is there. It appears only once it reads as a checkpoint."""
    import torch

    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    unchecked = path.with_name(f"unchecked-{path.name}")
    try:
        torch.hub.download_url_to_file(url, str(unchecked))
        read_checkpoint(unchecked)
        return unchecked.replace(path)
    except (OSError, InputError) as error:
        raise InputError(f"{url}: {first_line(error)}") from error
    finally:
        unchecked.unlink(missing_ok=True)
