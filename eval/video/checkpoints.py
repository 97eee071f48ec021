"""Finding and loading the published weights of I3D, AlexNet and Inception."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from clipset.support.weights import Shapes, check_tensors, shapes_of


@dataclass(frozen=True)
class Checkpoint:
    name: str
    """As `c2v download --weights` takes it."""
    url: str

    def locate(self, given: str | Path | None) -> Path:
        """The path given, else where torch keeps its downloads. The file may be missing."""
        if given is not None:
            return Path(given).expanduser()
        return Path(torch.hub.get_dir(), "checkpoints", self.url.rpartition("/")[2])

    def how_to_get(self, path: Path) -> str:
        return (
            f"{path} is missing; run `c2v download --weights {self.name}`, "
            f"or get {self.url} and give it as --{self.name}-weights"
        )


I3D = Checkpoint(
    "i3d", "https://github.com/LDenninger/FVD/raw/HEAD/model/videogpt/i3d_pretrained_400.pt"
)
ALEXNET = Checkpoint("alexnet", "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth")
INCEPTION = Checkpoint(
    "inception",
    "https://github.com/mseitzer/pytorch-fid/releases/download/fid_weights/"
    "pt_inception-2015-12-05-6726825d.pth",
)


class FoundWeights:
    """The files that a run found, and the measures that it must go without."""

    def __init__(self) -> None:
        self.files: dict[str, dict[str, str]] = {}
        self.not_computed: dict[str, str] = {}

    def find(self, measure: str, checkpoint: Checkpoint, given: str | Path | None) -> Path | None:
        path = checkpoint.locate(given)
        if not path.is_file():
            self.not_computed[measure] = checkpoint.how_to_get(path)
            return None
        self.files[measure] = describe(path)
        return path


def load_strictly(network: nn.Module, tensors: dict[str, Tensor], source: Path) -> None:
    check_tensors(_shapes(tensors), _shapes(network.state_dict()), source)
    network.load_state_dict(tensors, strict=False)


def describe(path: Path) -> dict[str, str]:
    with path.open("rb") as file:
        return {"path": str(path), "sha256": hashlib.file_digest(file, "sha256").hexdigest()}


def _shapes(tensors: dict[str, Tensor]) -> Shapes:
    # Batch norm's step counter takes no part in inference, and older files lack it.
    shapes = shapes_of(tensors)
    return {name: shapes[name] for name in shapes if not name.endswith("num_batches_tracked")}
