"""One annotated clip, read from its shard as its parts are asked for."""

import json
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from jaxtyping import Float, Float32, Int64, UInt8

import fdcomp
from clipset.shards import naming_damage, open_shard

Indices = int | slice | Sequence[int] | np.ndarray | None
Maps = Float32[np.ndarray, "*frame depth_height depth_width"]

# Parsing a shard's footer costs more than reading a row of it.
_open_shard = lru_cache(maxsize=64)(open_shard)


class Clip:
    """The methods take frame indices as numpy does; by default they give every frame."""

    def __init__(self, shard: Path, summary: dict[str, Any]) -> None:
        self.id: str = summary["id"]
        self.caption: str | None = summary["caption"]
        self.split: str | None = summary["split"]
        """The train or test folder that it came from."""
        self.source: str = summary["source"]
        """Its video or folder of frames, below the run's input."""
        self.source_url: str | None = summary["source_url"]
        self.height: int = summary["height"]
        self.width: int = summary["width"]
        self.scale_source: str = summary["scale_source"]
        """"reference" where lengths are in the units of the reference cameras, else "none"."""
        self.depth_cameras: str = summary["depth_cameras"]
        """Whether `camera_from_world`, which depth agrees with, is "estimated" or "reference"."""
        self.scores: dict[str, float] = {each["name"]: each["value"] for each in summary["scores"]}
        self.flags: tuple[str, ...] = tuple(summary["flags"])
        self.motion: tuple[str, ...] = tuple(summary["motion"])
        """What the camera does: "dolly", "pan", "still" and so on."""
        self.digest: str = summary["origin"]["digest"]
        """Of the contents of its input files."""
        self._frame_count: int = summary["frame_count"]
        self._shard, self._row = shard, summary["row"]

    def __len__(self) -> int:
        return self._frame_count

    def __repr__(self) -> str:
        return f"Clip({self.id!r}, {len(self)} frames of {self.width}x{self.height})"

    @cached_property
    def timestamps_us(self) -> Int64[np.ndarray, "frame"]:
        """The pose file's, or else the time since the source video's first frame."""
        return np.array(self._read("timestamps_us").values)

    @cached_property
    def source_frames(self) -> Int64[np.ndarray, "frame"]:
        """The numbers of the frames in the source video, from 0."""
        return np.array(self._read("source_frames").values)

    @cached_property
    def camera_from_world(self) -> Float[np.ndarray, "frame 4 4"]:
        return _matrices(self._read("camera_from_world"), 4)

    @cached_property
    def intrinsics(self) -> Float[np.ndarray, "frame 3 3"]:
        """Divided by width and height."""
        return _matrices(self._read("intrinsics"), 3)

    @cached_property
    def reference_camera_from_world(self) -> Float[np.ndarray, "frame 4 4"] | None:
        cell = self._read("reference_camera_from_world")
        return _matrices(cell, 4) if cell.is_valid else None

    @cached_property
    def reference_intrinsics(self) -> Float[np.ndarray, "frame 3 3"] | None:
        cell = self._read("reference_intrinsics")
        return _matrices(cell, 3) if cell.is_valid else None

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """What made it: the version of c2v, the back end, its weights and the settings."""
        return json.loads(self._read("provenance").as_py())

    def frames(self, indices: Indices = None) -> UInt8[np.ndarray, "*frame height width 3"]:
        """RGB."""
        from clipset.clip_video import decode_frames  # Cameras and depth need no PyAV.

        numbers = self._numbers(indices)
        frames = decode_frames(self.blob("video"), numbers.ravel().tolist())
        return frames.reshape(*numbers.shape, *frames.shape[1:])

    def depth(self, indices: Indices = None) -> Maps:
        """Along the optical axis, over the frames' whole field of view; 0 is unknown."""
        return self._maps("depth", indices)

    def confidence(self, indices: Indices = None) -> Maps:
        """Higher is better; 0 where depth is unknown."""
        return self._maps("confidence", indices)

    def blob(self, name: str) -> memoryview:
        """The stored "video" (an MP4 file), "depth" or "confidence" (fdcomp files)."""
        return memoryview(self._read(name).as_buffer()).cast("B")

    def _maps(self, name: str, indices: Indices) -> Maps:
        numbers = self._numbers(indices)
        maps = fdcomp.loads(self.blob(name), frames=numbers.ravel().tolist())
        return maps.astype(np.float32, copy=False).reshape(*numbers.shape, *maps.shape[1:])

    def _numbers(self, indices: Indices) -> np.ndarray:
        key: Any = slice(None) if indices is None else indices
        return np.asarray(np.arange(len(self))[list(key) if isinstance(key, tuple) else key])

    def _read(self, column: str) -> pa.Scalar:
        shard = _open_shard(self._shard)
        with naming_damage(self._shard):
            return shard.read_row_group(self._row, [column], use_threads=False)[0][0]


def _matrices(cell: pa.ListScalar, side: int) -> Float[np.ndarray, "frame side side"]:
    return np.array(cell.values.flatten()).reshape(-1, side, side)
