"""Finding a model's weights, reading them safely, and refusing those that do not fit it.

Libraries are imported late: only a command that loads a model should wait for them.
"""

import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from clipset.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor

Shapes = Mapping[str, tuple[int, ...]]


def fetch_weights(
    id_or_path: str | Path,
    formats: Sequence[str] = ("*.safetensors",),
    *,
    beside: Sequence[str] = (),
    download: bool = True,
) -> Path:
    """A local path as it is, or the cached folder of a Hugging Face id, downloaded if need be.

    Only the first of the file patterns in `formats` that the model has is fetched, with the files
    that match `beside`. The hub's cache locks each file, so processes share one download.
    """
    path = Path(id_or_path).expanduser()
    if id_or_path and path.exists():  # An empty name would be the working folder.
        return path
    from huggingface_hub import errors, snapshot_download

    name = str(id_or_path)
    check_hub_id(name)
    # The cache comes first, so that a model does not change between a run and its resumption.
    for cache_only in (True, False) if download else (True,):
        for pattern in formats:
            try:
                folder = snapshot_download(
                    name,
                    allow_patterns=[pattern, *beside],
                    ignore_patterns="*/*",
                    local_files_only=cache_only,
                )
            except (OSError, errors.HTTPError) as error:
                if cache_only:
                    break
                raise unavailable(name, error) from error
            if any(Path(folder).glob(pattern)):
                return Path(folder)
    raise InputError(f"{name}: has no weights named {' or '.join(formats)}")


def check_hub_id(name: str) -> None:
    """Refuse a name that can only have been meant as a path, before the hub is asked for it."""
    from huggingface_hub.utils import validate_repo_id

    missing = InputError(f"{name}: no such file or folder, and not a Hugging Face id (owner/model)")
    if "/" not in name or Path(name).suffix in (".pt", ".pth", ".safetensors"):
        raise missing
    try:
        validate_repo_id(name)
    except ValueError:
        raise missing from None


def unavailable(hub_id: str, cause: Exception) -> InputError:
    """The error for a model that the hub would not give."""
    return InputError(
        f"{hub_id}: no such folder, and it could not be downloaded ({first_line(cause)}). "
        f"Get it from https://huggingface.co/{hub_id} and give its path; "
        "for a gated model, accept its terms there and set HF_TOKEN"
    )


def read_checkpoint(path: Path) -> dict[str, "Tensor"]:
    """The tensors of a safetensors or torch file, whose code, if it has any, is never run.

    They are mapped from the file, so the ones that go unused are never read.
    """
    import safetensors.torch
    import torch

    try:
        if path.suffix == ".safetensors":
            tensors: object = safetensors.torch.load_file(path)
        else:
            is_mappable = zipfile.is_zipfile(path)  # Files from before torch 1.6 are not.
            tensors = torch.load(path, map_location="cpu", weights_only=True, mmap=is_mappable)
    except Exception as error:  # A damaged pickle can fail in any way.
        cause = first_line(error).split(". ")[0]  # Torch goes on to suggest loading unsafely.
        raise InputError(f"{path}: damaged, or more than plain tensors: {cause}") from error
    for wrapper in ("module", "state_dict"):  # As DeepSpeed and Lightning save a model.
        if isinstance(tensors, dict) and isinstance(inner := tensors.get(wrapper), dict):
            tensors = inner
    if not isinstance(tensors, dict) or not all(
        isinstance(name, str) and isinstance(tensor, torch.Tensor)
        for name, tensor in tensors.items()
    ):
        raise InputError(f"{path}: expected a checkpoint that holds named tensors only")
    return tensors


def read_shapes(folder: Path) -> Shapes:
    """The shape of every tensor in a folder's safetensors files, from their headers alone."""
    from safetensors import SafetensorError, safe_open

    shapes: dict[str, tuple[int, ...]] = {}
    for path in sorted(folder.glob("*.safetensors")):
        try:
            with safe_open(path, "numpy") as file:
                names = file.keys()
                shapes |= {name: tuple(file.get_slice(name).get_shape()) for name in names}
        except (OSError, SafetensorError) as error:
            raise InputError(f"{path}: cannot be read: {first_line(error)}") from error
    return shapes


def shapes_of(tensors: Mapping[str, "Tensor"]) -> Shapes:
    return {name: tuple(tensor.shape) for name, tensor in tensors.items()}


def check_tensors(found: Shapes, expected: Shapes, source: Path) -> None:
    """Refuse a checkpoint unless it has exactly the `expected` tensors, in those shapes."""
    faults = {
        "missing": [name for name in expected if name not in found],
        "unexpected": [name for name in found if name not in expected],
        "of the wrong shape": [
            f"{name} {shape}, not {expected[name]}"
            for name, shape in found.items()
            if expected.get(name, shape) != shape
        ],
    }
    if any(faults.values()):
        counts = (f"{len(names)} {fault} ({names[0]})" for fault, names in faults.items() if names)
        raise InputError(f"{source}: tensors do not fit the model: {'; '.join(counts)}")


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
