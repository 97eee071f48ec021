"""Any back end's network: loading it, calling it, and holding its output to the conventions."""

import inspect
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from annotate.geometry.interface import (
    Backend,
    BackendError,
    ChunkTooLargeError,
    Frames,
    Geometry,
    GeometryError,
    check_frames,
)
from clipset.cameras import Intrinsics, Transforms, nearest_rotation, rigid
from clipset.support.tensors import from_tensor, is_out_of_gpu_memory

Result = TypeVar("Result")

# Rounding to bfloat16 takes a rotation a fifth as far from being one.
_ROTATION_TOLERANCE = 0.04


class Network:
    """A loaded network. It is on a GPU if there is one, unless `device` says otherwise."""

    def __init__(
        self,
        name: str,
        backend: Backend,
        weights: str | None = None,
        dtype: str = "auto",
        device: str | None = None,
    ) -> None:
        assert backend.load
        self._name, self._prepare = name, backend.prepare
        if device is None and _has_parameter(backend.load, "device"):
            from clipset.support.devices import default_device

            device = str(default_device())
        options = {"weights": weights or backend.default_weights, "device": device, "dtype": dtype}
        given = {key: value for key, value in options.items() if value not in (None, "auto")}
        self._require_call(backend.load, f"{name}({', '.join(f'{k}=...' for k in given)})", **given)
        self._network = backend.load(**given)
        function = getattr(self._network, "forward", self._network)  # As in a torch module.
        self._takes_poses = callable(function) and _has_parameter(function, "camera_from_world")
        self._require_call(function, "network(frames, intrinsics)", None, None, **self._poses(None))

    def __call__(
        self,
        frames: Frames,
        intrinsics: Intrinsics | None = None,
        camera_from_world: Transforms | None = None,
    ) -> Geometry:
        check_frames(frames)
        prepared = self._prepare(frames) if self._prepare else frames
        return self.predict(prepared, len(frames), intrinsics, camera_from_world)

    def predict(
        self, prepared: Any, count: int, intrinsics: Intrinsics | None, poses: Transforms | None
    ) -> Geometry:
        inputs = _writable(prepared), _writable(intrinsics)
        found = within_memory(lambda: self._network(*inputs, **self._poses(poses)), count)
        try:
            return _conventional(found, count)
        except (BackendError, GeometryError) as error:
            raise type(error)(f"{self._name} gave {error}") from None

    def _poses(self, poses: Transforms | None) -> dict[str, Any]:
        return {"camera_from_world": _writable(poses)} if self._takes_poses else {}

    def _require_call(self, function: Any, call: str, /, *arguments: Any, **options: Any) -> None:
        try:
            _signature(function).bind(*arguments, **options)
        except TypeError as error:
            raise BackendError(f"{self._name}: cannot call {call}: {error}") from None


def within_memory(infer: Callable[[], Result], frame_count: int) -> Result:
    """Raises `ChunkTooLargeError`, with the chunk's tensors freed, if memory runs out."""
    try:
        return infer()
    except RuntimeError as error:
        if not (is_out_of_gpu_memory(error) or "can't allocate memory" in str(error)):
            raise
    if "torch" in sys.modules:
        from clipset.support.devices import release_memory

        release_memory()
    raise ChunkTooLargeError(
        f"{frame_count} frames do not fit in the memory of the network's device"
    )


def checked_intrinsics(intrinsics: Any, count: int) -> Intrinsics:
    """One matrix may stand for all frames."""
    matrices = _array("intrinsics", intrinsics, np.float64, (count, 3, 3), (3, 3))
    if not np.isfinite(matrices).all():
        raise GeometryError("intrinsics that are not finite")
    centre, focal = matrices[..., :2, 2], matrices[..., (0, 1), (0, 1)]
    if not ((centre > 0) & (centre < 1)).all():
        raise BackendError(
            f"intrinsics with the principal point {centre.reshape(-1, 2)[0].round(2).tolist()}, "
            "where the image's centre is [0.5, 0.5]; if they are in pixels, divide the first row "
            "by the width and the second by the height"
        )
    if not (focal > 0).all():
        raise GeometryError("a focal length that is not above 0")
    return np.broadcast_to(matrices, (count, 3, 3)).copy()


def _conventional(found: Any, count: int) -> Geometry:
    """What only this chunk may be to blame for is a `GeometryError`."""
    if not isinstance(found, Geometry):
        raise BackendError(f"a {type(found).__name__}, not an annotate.Geometry")
    shapes = (count, 4, 4), (count, 3, 4)
    cameras = _array("camera_from_world", found.camera_from_world, np.float64, *shapes)
    if not np.isfinite(cameras).all():
        raise GeometryError("cameras that are not finite")
    rotation = nearest_rotation(cameras[:, :3, :3])
    misfit = np.abs(rotation - cameras[:, :3, :3]).max()
    if max(misfit, np.abs(cameras[:, 3:, :3]).max(initial=0)) > _ROTATION_TOLERANCE:
        raise BackendError("a camera_from_world that is not [R t] with a rotation R")
    cameras = rigid(rotation if misfit > 1e-9 else cameras[:, :3, :3], cameras[:, :3, 3])
    intrinsics = checked_intrinsics(found.intrinsics, count)
    depth = _array("depth", found.depth, np.float32, (count, "h", "w"))
    confidence = _array("confidence", found.confidence, np.float32, depth.shape)
    if np.count_nonzero(depth < 0) > depth.size / 2:
        raise BackendError("negative depth, where a camera looks along +z, as in OpenCV")
    is_known = (depth > 0) & np.isfinite(depth) & np.isfinite(confidence)
    if not is_known.all():
        depth, confidence = (np.where(is_known, each, 0) for each in (depth, confidence))
    if confidence.min() < 0:
        raise BackendError("negative confidence; pass logits through exp or a sigmoid")
    return Geometry(cameras, intrinsics, depth, confidence, bool(found.has_parallax))


def _array(name: str, value: Any, dtype: type, *shapes: tuple[int | str, ...]) -> np.ndarray:
    """A letter in a shape stands for any length."""
    try:
        array: np.ndarray = np.asarray(from_tensor(value), dtype)
    except (TypeError, ValueError, RuntimeError):
        raise BackendError(f"{name} that is not one array or tensor") from None
    for shape in shapes:
        lengths = zip(shape, array.shape, strict=False)
        if len(shape) == array.ndim and all(
            n == m or (m and isinstance(n, str)) for n, m in lengths
        ):
            return array
    raise BackendError(f"{name} of shape {array.shape}, not ({', '.join(map(str, shapes[0]))})")


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except ValueError:  # Compiled code does not say what it takes.
        return inspect.signature(lambda *arguments, **options: None)


def _has_parameter(function: Callable[..., Any], name: str) -> bool:
    return name in _signature(function).parameters


def _writable(value: Any) -> Any:
    """Ray's arrays are read-only, and a network may scale its input in place."""
    return value.copy() if isinstance(value, np.ndarray) else value
