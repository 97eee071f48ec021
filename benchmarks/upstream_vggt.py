"""The official VGGT package, and how ours is compared with it."""

import importlib.util
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from annotate.geometry import vggt as ours
from annotate.geometry.interface import Frames, Geometry
from annotate.geometry.vggt.checkpoint import UNUSED
from benchmarks.measuring import DEVICE, ON_GPU, best_seconds, peak_bytes
from clipset.cameras import pinhole, rigid
from clipset.errors import InputError
from clipset.support.devices import fastest_dtype
from clipset.support.weights import read_checkpoint

TOLERANCE = 1e-4
TIMED_DTYPE = fastest_dtype(DEVICE) if ON_GPU else torch.float32


def import_from(checkout: Path | None) -> None:
    """Make the official package importable, here and in child processes."""
    if checkout is not None:
        sys.path.insert(0, str(checkout.resolve()))
    if importlib.util.find_spec("vggt") is None:
        raise InputError("the official vggt package is not installed; give --upstream CHECKOUT")


class Official:
    """The official model, called as its README shows."""

    def __init__(self, checkpoint: Path) -> None:
        from vggt.models.vggt import VGGT

        warnings.filterwarnings("ignore", category=FutureWarning, module="vggt")
        with DEVICE:  # A CPU would take long to draw a billion weights that are then replaced.
            model = VGGT()
        # A checkpoint that was seeded for our network lacks what ours does not compute.
        unused = {
            name: each for name, each in model.state_dict().items() if name.startswith(UNUSED)
        }
        model.load_state_dict(unused | read_checkpoint(checkpoint), assign=True)
        self.model = model.eval().to(DEVICE)

    def prepare(self, frames: Frames) -> torch.Tensor:
        from vggt.utils.load_fn import load_and_preprocess_images

        with tempfile.TemporaryDirectory() as folder:
            paths = [f"{folder}/{index}.png" for index in range(len(frames))]
            for path, frame in zip(paths, frames, strict=True):
                Image.fromarray(frame).save(path, compress_level=0)
            is_portrait = frames.shape[1] > frames.shape[2]
            return load_and_preprocess_images(paths, mode="pad" if is_portrait else "crop")

    def predict(self, images: torch.Tensor, dtype: torch.dtype) -> dict[str, torch.Tensor]:
        with torch.no_grad(), torch.autocast(DEVICE.type, dtype, enabled=dtype != torch.float32):
            return self.model(images.to(DEVICE))

    def geometry(self, frames: Frames) -> Geometry:
        """In float32 and in our conventions, without the padding."""
        from vggt.utils.pose_enc import pose_encoding_to_extri_intri

        images = self.prepare(frames)
        output = self.predict(images, torch.float32)
        height, padded_width = images.shape[-2:]
        aspect = frames.shape[2] / frames.shape[1]
        width = round(height * aspect / 14) * 14 if aspect < 1 else padded_width
        left = (padded_width - width) // 2
        cameras = pose_encoding_to_extri_intri(output["pose_enc"], (height, padded_width))
        poses, pixels, depth, confidence = (
            tensor[0].cpu().numpy() for tensor in (*cameras, output["depth"], output["depth_conf"])
        )
        fx, fy, cx, cy = pixels[:, (0, 1, 0, 1), (0, 1, 2, 2)].T
        return Geometry(
            rigid(poses[..., :3], poses[..., 3]),
            pinhole(fx / width, fy / height, (cx - left) / width, cy / height),
            depth[..., left : left + width, 0],
            confidence[..., left : left + width],
        )


def largest_differences(found: Geometry, expected: Geometry) -> list[float]:
    """Of a matrix entry; over the largest translation; and relative, for the other three."""
    poses = np.abs(found.camera_from_world - expected.camera_from_world)
    diagonal = (slice(None), (0, 1), (0, 1))
    return [
        poses[:, :3, :3].max(),
        poses[:, :3, 3].max() / np.abs(expected.camera_from_world[:, :3, 3]).max(),
        np.abs(found.intrinsics[diagonal] / expected.intrinsics[diagonal] - 1).max(),
        np.abs(found.depth / expected.depth - 1).max(),
        np.abs(found.confidence / expected.confidence - 1).max(),
    ]


def measure(name: str, checkpoint: Path, clip: Frames) -> tuple[float, int]:
    """Seconds from resized frames on the host, and peak bytes with the weights."""
    warm_up = clip if ON_GPU else clip[:1]  # On a CPU it only has to page the weights in.
    if name == "ours":
        backend, prepared = ours.load(checkpoint, dtype_name(TIMED_DTYPE)), ours.prepare(clip)
        backend(warm_up)
        seconds = best_seconds(lambda: backend(prepared), 3 if ON_GPU else 1)
    else:
        official = Official(checkpoint)
        images = official.prepare(clip)
        official.predict(images[: len(warm_up)], TIMED_DTYPE)
        seconds = best_seconds(lambda: official.predict(images, TIMED_DTYPE), 3 if ON_GPU else 1)
    return seconds, peak_bytes()


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")
