"""Latents on disk, so that the autoencoder sees each frame once and not once an epoch."""

import hashlib
from dataclasses import replace
from pathlib import Path

import torch
from jaxtyping import Float
from safetensors.torch import save_file
from torch import Tensor

from clipset.samples import Sampling, Window, load_sample
from clipset.store.clip import Clip
from clipset.store.storage.files import writing_whole
from clipset.support.weights import read_checkpoint
from models.batch import Batch, Frames, Latents, Views
from models.networks.autoencoder import Autoencoder
from models.networks.layers import device_of
from models.support.fingerprint import fingerprint

FRAMES_AT_ONCE = 64  # Bounds the memory for a long clip.


class LatentCache:
    """Files are named by all that decides their content, so any runs may share a folder."""

    def __init__(self, folder: Path, autoencoder: Autoencoder, frame_size: int) -> None:
        self._folder = folder / f"{fingerprint(autoencoder.state_dict())}-{frame_size}"
        self._autoencoder, self._sampling = autoencoder, Sampling(size=(frame_size, frame_size))

    def __contains__(self, clip: Clip) -> bool:
        return self._path(clip).exists()

    def add(self, clip: Clip) -> None:
        frames = range(len(clip))
        pieces = (frames[start : start + FRAMES_AT_ONCE] for start in frames[::FRAMES_AT_ONCE])
        latents = torch.cat([self._encode(clip, piece) for piece in pieces])
        with writing_whole(self._path(clip)) as partial:
            save_file({"latents": latents.half().contiguous()}, partial)

    def read(self, clip: Clip) -> Float[Tensor, "frame channel height width"]:
        """The means of the posteriors, in half precision."""
        return read_checkpoint(self._path(clip))["latents"]

    def _encode(self, clip: Clip, frames: range) -> Float[Tensor, "view channel height width"]:
        images = load_sample(clip, Window(frames), self._sampling)["target"]["frames"]
        return _encoded(self._autoencoder, images.movedim(1, -1)[None])[0]

    def _path(self, clip: Clip) -> Path:
        # The clip's digest would not do: one input, annotated otherwise, has other frames.
        return _file_of(clip.blob("video"), self._folder)


class FrameLatents:
    """A file for each frame, named by its pixels. So it serves renderings too."""

    def __init__(self, folder: Path, autoencoder: Autoencoder) -> None:
        self._folder = folder / f"{fingerprint(autoencoder.state_dict())}-frames"
        self._autoencoder = autoencoder

    def encode(self, frames: Frames) -> Latents:
        """The means of the posteriors, rounded to half precision."""
        latents = torch.stack([self._of(frame) for frame in frames.flatten(0, 1).cpu()])
        return latents.float().unflatten(0, frames.shape[:2])

    def added_to(self, batch: Batch) -> Batch:
        def encoded(views: Views) -> Views:
            assert views.frames is not None
            return replace(views, latents=self.encode(views.frames))

        context = batch.context and encoded(batch.context)
        return replace(batch, video=encoded(batch.video), context=context)

    def _of(self, frame: Tensor) -> Float[Tensor, "channel height width"]:
        path = _file_of(frame.numpy().tobytes(), self._folder)
        if not path.exists():
            latents = _encoded(self._autoencoder, frame.contiguous()[None, None])[0, 0]
            with writing_whole(path) as partial:
                save_file({"latents": latents.half().contiguous()}, partial)
        return read_checkpoint(path)["latents"]


def _encoded(autoencoder: Autoencoder, frames: Frames) -> Latents:
    with autoencoder.at_its_fastest():
        return autoencoder.encode(frames.to(device_of(autoencoder))).cpu()


def _file_of(content: bytes | memoryview, folder: Path) -> Path:
    name = hashlib.sha256(content).hexdigest()
    return folder / name[:2] / f"{name[2:32]}.safetensors"
