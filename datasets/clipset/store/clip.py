"""One annotated clip, read from its shard as its parts are asked for."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Float, Float32, Int64, UInt8

import fdcomp
from clipset.errors import InputError
from clipset.formats.pose_file import Trajectory
from clipset.masks import MaskLabel, Masks
from clipset.moves import DIRECTIONS, STILL, followed_by, motion_labels, motion_sentence
from clipset.store.following import FollowedCells
from clipset.store.layer_key import LayerKey, key_of
from clipset.store.layers import Axes, Layers, StoredLayer
from clipset.store.own_layers import LABELS, MASK_LAYERS, SOURCES, is_foreign
from clipset.store.schema import NO_PIXELS
from clipset.store.shards import naming_damage
from clipset.store.storage import Location

Indices = int | slice | Sequence[int] | np.ndarray | None
Maps = Float32[np.ndarray, "*frame depth_height depth_width"]

_BATCH_FRAMES = 64


class Clip:
    """One annotated shot. Its methods take frame indices as numpy does, by default all of them."""

    def __init__(self, shard: Location, summary: dict[str, Any], layers: Layers) -> None:
        self.id: str = summary["id"]
        self.caption: str | None = summary["caption"]
        self.split: str | None = summary["split"]
        """The train or test folder in which its input last lay."""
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
        self.motion: tuple[str, ...] = tuple(m for m in summary["motion"] if m not in DIRECTIONS)
        """What the camera does: "dolly", "pan", "still" and so on."""
        self.digest: str = summary["origin"]["digest"]
        """The hash of its input's pixels, then a hyphen and the hash of its poses, if any."""
        self._frame_count: int = summary["frame_count"]
        self._summary, self._layers = summary, layers
        self._cells = FollowedCells(shard, self.id, self.digest, summary["extents"])

    def __len__(self) -> int:
        return self._frame_count

    def __repr__(self) -> str:
        return f"Clip({self.id!r}, {len(self)} frames of {self.width}x{self.height})"

    @cached_property
    def timestamps_us(self) -> Int64[np.ndarray, "frame"]:
        """The pose file's times, or else the time since the source video's first frame."""
        return np.frombuffer(self._cells.read("timestamps_us"), "<i8").copy()

    @cached_property
    def source_frames(self) -> Int64[np.ndarray, "frame"]:
        """The numbers of the frames in the source video, from 0."""
        return np.frombuffer(self._cells.read("source_frames"), "<i8").copy()

    @cached_property
    def camera_from_world(self) -> Float[np.ndarray, "frame 4 4"]:
        return _matrices(self._cells.read("camera_from_world"), 4)

    @cached_property
    def intrinsics(self) -> Float[np.ndarray, "frame 3 3"]:
        """Divided by width and height."""
        return _matrices(self._cells.read("intrinsics"), 3)

    @cached_property
    def reference_camera_from_world(self) -> Float[np.ndarray, "frame 4 4"] | None:
        cell = self._cells.read("reference_camera_from_world")
        return _matrices(cell, 4) if cell else None

    @cached_property
    def reference_intrinsics(self) -> Float[np.ndarray, "frame 3 3"] | None:
        """As the pose file gives them, which is for the frames before any undistortion."""
        cell = self._cells.read("reference_intrinsics")
        return _matrices(cell, 3) if cell else None

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """What made it: the version of c2v, the back end, its weights and the settings."""
        return json.loads(bytes(self._cells.read("provenance")))

    @cached_property
    def layer_key(self) -> LayerKey:
        """Names this annotation of it in layers."""
        return key_of(self._summary)

    @cached_property
    def directions(self) -> tuple[str, ...]:
        """Which way each of its motions goes: "dolly_forward", "pan_left" and so on."""
        labels = self._summary["motion"]
        if len(labels) == len(self.motion) and STILL not in labels:  # 0.2.0 stored none.
            labels = motion_labels(*self._path(None))
        return tuple(m for m in labels if m in DIRECTIONS and m.partition("_")[0] in self.motion)

    @property
    def has_pixels(self) -> bool:
        return NO_PIXELS not in self.flags

    @property
    def has_depth(self) -> bool:
        """Whether the depth of any pixel is known."""
        return self.scores.get("median_depth", 0.0) > 0 and "no_depth" not in self.flags

    @property
    def has_masks(self) -> bool:
        return self._mask_layer() is not None

    @property
    def metres_per_unit(self) -> float | None:
        """The factor that turns its stored lengths into metres, or None where it is not known."""
        return self._best("metres_per_unit")

    @property
    def metres_spread(self) -> float | None:
        """How far its frames differ about `metres_per_unit`, as a share of that."""
        return self._best("metres_spread")

    @property
    def moving_share(self) -> float | None:
        """The share of the pixels that `masks` calls moving."""
        return self._best("moving_share")

    @property
    def columns(self) -> dict[str, Any]:
        """Its values in the columns of `c2v attach`. None is unknown."""
        return self._layers.attached.of(self.id)

    def columns_for_batches(self, names: Sequence[str]) -> dict[str, Any]:
        """Numbers and truth values are floats. An unknown one is NaN, and unknown text empty."""
        return self._layers.attached.for_batches(self.id, names)

    def trajectory(self, prefer_reference: bool = False) -> Trajectory:
        """The cameras of `frames`: those that depth agrees with, or the reference if it has one."""
        source = self.source_url or ""
        if not prefer_reference or self.reference_camera_from_world is None:
            return Trajectory(source, self.timestamps_us, self.intrinsics, self.camera_from_world)
        # Undistortion changed the field of view that the pose file's intrinsics describe.
        intrinsics = self.intrinsics if "undistorted" in self.flags else self.reference_intrinsics
        assert intrinsics is not None
        return Trajectory(source, self.timestamps_us, intrinsics, self.reference_camera_from_world)

    def motion_sentence(self, indices: Indices = None) -> str:
        """Such as "The camera moves forward and pans left.", for these frames in this order."""
        return motion_sentence(*self._path(indices))

    def caption_with_motion(self, indices: Indices = None) -> str:
        """Its caption, if it has one, and then `motion_sentence`."""
        return followed_by(self.caption or "", self.motion_sentence(indices))

    def frames(self, indices: Indices = None) -> UInt8[np.ndarray, "*frame height width 3"]:
        """Decode these frames, as RGB."""
        from clipset.video.clip_video import decode_frames  # Cameras and depth need no PyAV.

        numbers, video = self._numbers(indices), self.blob("video")
        with naming_damage(self._cells.shard):
            frames = decode_frames(video, numbers.ravel().tolist())
        return frames.reshape(*numbers.shape, *frames.shape[1:])

    def each_frame(self, indices: Indices = None) -> Iterator[UInt8[np.ndarray, "height width 3"]]:
        """Yield frames in rising order, one at a time, for a clip too long to hold in memory."""
        from clipset.video.clip_video import decode_in_turn

        numbers = self._numbers(indices).ravel()
        if (np.diff(numbers) <= 0).any():
            raise ValueError("each_frame takes rising frame numbers; frames takes any")
        video = self.blob("video")
        with naming_damage(self._cells.shard):
            yield from decode_in_turn(video, numbers.tolist())

    def depth(self, indices: Indices = None) -> Maps:
        """Depth along the optical axis, over the frames' whole field of view; 0 is unknown."""
        return self._maps("depth", indices)

    def confidence(self, indices: Indices = None) -> Maps:
        """Higher is better; 0 where depth is unknown."""
        return self._maps("confidence", indices)

    def masks(self, indices: Indices = None) -> Masks:
        """On the grid of depth: 0 is static, 1 moving, 2 sky, and 3 an overlay or a border."""
        blob, _ = self.require_masks().blobs(self.layer_key)[LABELS]
        numbers = self._numbers(indices)
        masks = fdcomp.loads(blob, frames=numbers.ravel().tolist()).astype(np.uint8)
        return masks.reshape(*numbers.shape, *masks.shape[1:])

    def still_depth(self, indices: Indices = None) -> Maps:
        """`depth`, with 0 wherever the clip has masks that say anything but static."""
        depth = self.depth(indices)
        return depth * (self.masks(indices) == MaskLabel.STATIC) if self.has_masks else depth

    def require_masks(self) -> StoredLayer:
        """Refuse a clip that has no masks, and else return the layer that holds them."""
        if (layer := self._mask_layer()) is None:
            self.require_depth()
            raise InputError(f"clip {self.id} has no masks; `c2v layer DATASET masks` finds them")
        return layer

    def require_pixels(self) -> None:
        if not self.has_pixels:
            footage = f"; its footage is at {self.source_url}" if self.source_url else ""
            raise InputError(
                f"clip {self.id} has no frames: it was published with --no-pixels{footage}"
            )

    def require_depth(self) -> None:
        """Refuse a clip whose depth was never sought."""
        if "no_depth" in self.flags:
            raise InputError(
                f"clip {self.id} has cameras alone, without depth or masks: "
                "it was annotated with --depth none"
            )

    def layer(self, name: str) -> dict[str, Any]:
        """Return the values and arrays that a layer holds for this clip, by their names."""
        return {key: value for key, (value, _) in self.layer_with_axes(name, False).items()}

    def layer_with_axes(self, name: str, fill: bool = True) -> dict[str, tuple[Any, Axes]]:
        """Like `layer`, and say of each whether it describes the clip, its frames or pixels.

        With `fill`, an unknown number is NaN and an unknown text is empty, so that they batch.
        """
        stored, key = self._layers[name], self.layer_key
        if key not in stored.positions:
            raise InputError(f"clip {self.id} lacks the layer {name}; c2v layer computes it")
        values = stored.values([key])
        row = (values.to_pylist() or [{}])[0]
        for field in (each for each in values.schema if fill and row[each.name] is None):
            row[field.name] = "" if field.type == "string" else math.nan
        return {column: (value, "clip") for column, value in row.items()} | stored.arrays(key)

    def blob(self, name: str) -> memoryview:
        """The stored "video" (an MP4 file), "depth" or "confidence" (fdcomp files)."""
        if name == "video":
            self.require_pixels()
        return self._cells.read(name)

    def _mask_layer(self) -> StoredLayer | None:
        return next(filter(None, map(self._own_layer, MASK_LAYERS)), None)

    def _own_layer(self, name: str) -> StoredLayer | None:
        """One of c2v's own, if it holds this clip."""
        layer = self._layers.get(name)
        is_held = self.layer_key in layer.positions and not is_foreign(name, layer)
        return layer if is_held else None

    def _best(self, score: str) -> float | None:
        for source in SOURCES[score]:
            value = None if source else self.scores.get(score)
            if source and (layer := self._own_layer(source)):
                value = layer.value(self.layer_key, score)
            if value is not None:
                return value
        return None

    def _maps(self, name: str, indices: Indices) -> Maps:
        numbers = self._numbers(indices)
        frames = numbers.ravel().tolist()
        blob = self._cells.read_frames(name, frames, len(self))
        with naming_damage(self._cells.shard):
            maps = fdcomp.loads(blob, frames=frames)
        return maps.astype(np.float32, copy=False).reshape(*numbers.shape, *maps.shape[1:])

    def _path(self, indices: Indices) -> tuple[np.ndarray, np.ndarray, float]:
        numbers, depth = self._numbers(indices).ravel(), self.scores.get("median_depth", 0.0)
        return self.camera_from_world[numbers], self.intrinsics[numbers], depth

    def _numbers(self, indices: Indices) -> np.ndarray:
        key: Any = slice(None) if indices is None else indices
        return np.asarray(np.arange(len(self))[list(key) if isinstance(key, tuple) else key])


def one_by_one(
    read: Callable[[Indices], np.ndarray], numbers: Sequence[int]
) -> Iterator[np.ndarray]:
    """These frames of `clip.depth` or `clip.confidence`, in bounded memory."""
    for start in range(0, len(numbers), _BATCH_FRAMES):
        yield from read(numbers[start : start + _BATCH_FRAMES])


def _matrices(cell: memoryview, side: int) -> Float[np.ndarray, "frame side side"]:
    return np.frombuffer(cell, "<f8").reshape(-1, side, side).copy()
