"""From a benchmark to its command lines, or to the reason why it cannot run."""

import re
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from benchmarks.catalogue import PREPARATIONS, Benchmark
from clipset.errors import InputError
from clipset.support.weights import fetch_weights

# The name in a command: (the name in the folder of peers, what it is).
PEERS = {
    "fdcomp": ("fast-depth-compression", "the original FDCOMP, built in place"),
    "vggt": ("vggt", "a checkout of facebookresearch/vggt"),
    "vggt_weights": ("vggt.pt", "VGGT-1B's model.pt"),
    "camc2v": ("CamC2V", "a checkout of LDenninger/CamC2V"),
    "camc2v_packages": ("CamC2V-packages", "CamC2V's own versions of its libraries"),
    "mvsplat": ("mvsplat", "a checkout of donydchen/mvsplat"),
}
_NAME = re.compile(r"{(\w+)}")


class UnavailableError(Exception):
    """A peer, a library or weights are missing."""


@dataclass(frozen=True)
class Places:
    data: Path
    work: Path
    """For what benchmarks make, and resume from."""
    peers: Path | None

    def steps(self, benchmark: Benchmark) -> list[list[str]]:
        """The arguments of `python -m` for each preparation, and last for the benchmark."""
        _require_libraries_and_weights(benchmark)
        names = _NAME.findall(benchmark.command)
        lines = [*(line for name, line in PREPARATIONS.items() if name in names), benchmark.command]
        # Word by word, since a path may hold spaces.
        return [
            [_NAME.sub(lambda name: str(self._find(name[1], benchmark)), w) for w in line.split()]
            for line in lines
        ]

    def _find(self, name: str, benchmark: Benchmark) -> Path | str:
        match name:
            case "data":
                return self.data
            case "clips":
                return self.data / "clips"
            case "video":
                return self._first("clips/*/*.mp4")
            case "pose_file":
                return self._first("clips/*/*.txt")
            case "work":
                return self.work
            case "own":
                return self.work / benchmark.name
            case "preset":
                from clipset.support.devices import default_device

                return "thesis" if default_device().type == "cuda" else "miniature"
        return self.work / name if name in PREPARATIONS else self._peer(*PEERS[name])

    def _first(self, pattern: str) -> Path:
        if not (found := sorted(self.data.glob(pattern))):
            raise UnavailableError(f"it needs {self.data / pattern}")
        return found[0]

    def _peer(self, name: str, meaning: str) -> Path:
        if self.peers is None:
            raise UnavailableError(f"it needs --peers, with {name}: {meaning}")
        if not (path := self.peers / name).exists():
            raise UnavailableError(f"it needs {path}: {meaning}")
        return path


def _require_libraries_and_weights(benchmark: Benchmark) -> None:
    if missing := [name for name in benchmark.libraries if find_spec(name) is None]:
        raise UnavailableError(f"it needs pip install {' '.join(missing)}")
    for hub_id, file in benchmark.weights:
        require_weights(hub_id, file)


def require_weights(hub_id: str, file: str) -> None:
    try:
        fetch_weights(hub_id, [file], download=False)
    except InputError:
        raise UnavailableError(f"it needs {hub_id}, from c2v download --weights") from None
