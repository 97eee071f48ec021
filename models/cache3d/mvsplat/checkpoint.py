"""Loading the published `re10k.ckpt`, or a checkpoint that the official code trained."""

import zipfile
from collections import OrderedDict
from pathlib import Path

import torch
from torch import Tensor

from clipset.errors import InputError
from clipset.support.weights import Shapes, check_tensors, read_checkpoint, shapes_of
from models.cache3d.mvsplat.network import MVSplat

FILE_NAME = "re10k.ckpt"
ADVICE = (
    f"Get {FILE_NAME} from the pretrained models that https://github.com/donydchen/mvsplat "
    "links to, on Google Drive, and give its path"
)
_ENCODER = "encoder."


def load(
    weights: str | Path | None, device: torch.device | str = "cpu", *, align_masks: bool = True
) -> MVSplat:
    """Load MVSplat from `re10k.ckpt` or its folder. It must have exactly the encoder's tensors."""
    if not weights:
        raise InputError(f"MVSplat needs its weights. {ADVICE}")
    path = Path(weights).expanduser()
    path = path / FILE_NAME if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"{path}: no such file. {ADVICE}")
    tensors = {name: each for name, each in _read(path).items() if name.startswith(_ENCODER)}
    with torch.device("meta"):
        network = MVSplat(align_masks)
    check_tensors(shapes_of(tensors), published_shapes(network), path)
    own = {name: tensors[published_name(name)] for name in network.state_dict()}
    network.load_state_dict(own, assign=True)
    return network.to(device, torch.float32).requires_grad_(False).eval()


def published_name(name: str) -> str:
    is_backbone = name.startswith(("backbone.", "transformer."))
    return f"{_ENCODER}{'backbone' if is_backbone else 'depth_predictor'}.{name}"


def published_shapes(network: MVSplat) -> Shapes:
    return shapes_of({published_name(name): each for name, each in network.state_dict().items()})


class _Inert:
    """Stands in for any class or function that a checkpoint names, and gives an empty record."""

    def __new__(cls, *_: object) -> OrderedDict[str, object]:  # type: ignore[misc]
        return OrderedDict()


def _read(path: Path) -> dict[str, Tensor]:
    """Beside the weights, Lightning pickles the schedule, which can hold the whole optimiser."""
    try:
        is_torch = zipfile.is_zipfile(path)
        names = torch.serialization.get_unsafe_globals_in_checkpoint(path) if is_torch else []
    except Exception:  # `read_checkpoint` says what is wrong with it.
        names = []
    with torch.serialization.safe_globals([(_Inert, name) for name in names]):
        return read_checkpoint(path)
