"""Short names for sets of weights and of clips, to tell each from any other."""

import hashlib
from collections.abc import Iterable, Mapping

from torch import Tensor

from clipset.store.clip import Clip

# Training changes nearly every value, so a few tell weights apart without reading gigabytes.
VALUES_PER_TENSOR = 64


def fingerprint(tensors: Mapping[str, Tensor]) -> str:
    return digest(name.encode() + _few_values(tensor) for name, tensor in sorted(tensors.items()))


def clips_fingerprint(clips: Iterable[Clip]) -> str:
    return digest(f"{clip.id} {clip.digest} {len(clip)}\n".encode() for clip in clips)


def digest(pieces: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(pieces)).hexdigest()[:16]


def _few_values(tensor: Tensor) -> bytes:
    values = tensor.detach().flatten()[:: max(1, tensor.numel() // VALUES_PER_TENSOR)]
    return values.float().cpu().numpy().tobytes()
