"""Running the network on a chunk, and turning its output into the project's conventions."""

import warnings
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float, Float32
from scipy.spatial.transform import Rotation

from annotate.geometry.interface import Frames, Geometry, GeometryError
from annotate.geometry.networks import within_memory
from annotate.geometry.vggt.block import fuse_blocks, unfuse_blocks
from annotate.geometry.vggt.checkpoint import find_checkpoint, load_network
from annotate.geometry.vggt.inputs import SIDE, Prepared, prepare
from clipset.cameras import Intrinsics, Transforms, pinhole, rigid
from clipset.errors import InputError
from clipset.support.devices import default_device, fastest_dtype
from clipset.support.weights import first_line

_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
_WARM_UP_SHAPE = (12, 294, SIDE, 3)  # The compiler tunes its kernels to the first size it sees.


class VggtBackend:
    def __init__(self, weights: str | Path, dtype: str = "auto", device: str | None = None) -> None:
        if dtype != "auto" and dtype not in _DTYPES:
            raise InputError(f"dtype {dtype!r}: expected auto, {', '.join(_DTYPES)}")
        self.device = torch.device(device) if device else default_device()
        self.dtype = fastest_dtype(self.device) if dtype == "auto" else _DTYPES[dtype]
        self.network = load_network(find_checkpoint(weights), self.device, self.dtype)
        self.is_compiled = False
        if self.device.type == "cuda":
            self.compile()

    def compile(self) -> None:
        """Fuse the backbone's kernels now, so that no clip waits for it or fails by it."""
        try:
            fuse_blocks(self.network.aggregator)
            self._infer(Prepared(np.zeros(_WARM_UP_SHAPE, np.uint8)))
            self.is_compiled = True
        except Exception as error:  # No C compiler, no Triton, too old a GPU...
            unfuse_blocks(self.network.aggregator)
            warnings.warn(f"VGGT runs uncompiled, and slower: {first_line(error)}", stacklevel=2)

    def __call__(self, frames: Frames | Prepared, intrinsics: Intrinsics | None = None) -> Geometry:
        """VGGT has no input for known `intrinsics`: it always estimates them."""
        prepared = frames if isinstance(frames, Prepared) else prepare(frames)
        encoding, depth, confidence = within_memory(lambda: self._infer(prepared), len(prepared))
        return Geometry(*_cameras(encoding, prepared.margin), depth, confidence)

    @torch.inference_mode()
    def _infer(self, prepared: Prepared) -> list[Float32[np.ndarray, "frame ..."]]:
        encoding, maps = self.network(torch.tensor(prepared.frames, device=self.device))
        maps = maps[..., prepared.margin : SIDE - prepared.margin]
        is_known = (maps[:, 0] > 0) & maps.isfinite().all(dim=1)
        depth, confidence = (torch.where(is_known, layer, 0) for layer in maps.unbind(1))
        return [result.contiguous().cpu().numpy() for result in (encoding, depth, confidence)]


def _cameras(encoding: Float[np.ndarray, "frame 9"], margin: int) -> tuple[Transforms, Intrinsics]:
    translation, quaternion, field_of_view = np.split(encoding.astype(np.float64), [3, 7], axis=1)
    if not (np.isfinite(encoding).all() and quaternion.any(axis=1).all()):
        raise GeometryError("VGGT gave cameras that are not finite")
    if not ((field_of_view > 0) & (field_of_view < np.pi)).all():
        raise GeometryError("VGGT gave a field of view that no pinhole camera has")
    fy, padded_fx = 0.5 / np.tan(field_of_view.T / 2)
    fx = padded_fx * SIDE / (SIDE - 2 * margin)
    return rigid(Rotation.from_quat(quaternion).as_matrix(), translation), pinhole(fx, fy)
