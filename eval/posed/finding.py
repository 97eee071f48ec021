"""Finding each video's cameras and conditioning views, and checking them before the long work."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from clipset.errors import InputError
from clipset.formats.pose_file import Trajectory, read_pose_file
from clipset.store.storage import Location
from clipset.support.names import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from eval.camera.references import Pairing, PosedVideo, pair_with_references
from eval.generated import CAMERAS, CONDITIONING, GENERATED, frame_lists_of, part_of, root_holding
from eval.videos import ExtraFrames, Fit, Video, find_files, is_one_video, pair_names

# One to leave out, between two to fit.
MIN_FRAMES = 3
MAX_CONDITIONING_VIEWS = 64
# Above the rounding of a pose file.
SAME_CAMERA_TOLERANCE = 1e-4


@dataclass(frozen=True)
class ConditionedVideo:
    posed: PosedVideo
    conditioning: tuple[Video, Trajectory] | None = None
    """The given views with their cameras. If None, the video's first frame stands in."""


def find_conditioned_videos(
    videos: Path,
    reference: Location | None,
    conditioning: Path | None,
    subset: str | None,
    stride: int | None,
    frame_lists: Path | None,
    fit: Literal["auto"] | Fit = "auto",
    extra_frames: ExtraFrames | None = None,
) -> tuple[dict[str, ConditionedVideo], str, Pairing]:
    """The videos, and in words where their conditioning views come from."""
    videos = part_of(videos, GENERATED)
    if (reference := reference or frame_lists_of(videos)) is None:
        raise InputError(f"{videos}: not a folder of c2v generate; give its cameras as --reference")
    pairing = pair_with_references(
        videos, reference, subset, stride, frame_lists, fit=fit, extra_frames=extra_frames
    )
    for reason, _ in pairing.unreadable.values():
        raise InputError(reason)
    for posed in pairing.videos.values():
        if posed.intrinsics is None:
            raise InputError(f"{posed.source}: has no intrinsics, which fitting a field needs")
        if len(posed.frames) < MIN_FRAMES:
            raise InputError(f"{posed.video.path}: has under the {MIN_FRAMES} frames that it takes")

    # Only the cameras that `c2v generate` wrote are sure to share its conditioning views' world.
    if conditioning is None and isinstance(reference, Path):
        root = root_holding(part_of(reference, CAMERAS), CAMERAS)
        conditioning = root / CONDITIONING if root and (root / CONDITIONING).is_dir() else None
    if conditioning is None:
        bare = {name: ConditionedVideo(posed) for name, posed in pairing.videos.items()}
        return bare, "none given, so each video's first frame", pairing
    is_single = conditioning.is_file() and is_one_video(videos)
    conditioned = _with_conditioning(pairing.videos, conditioning, is_single)
    return conditioned, str(conditioning), pairing


def _check_world(conditioning: Path, posed: PosedVideo) -> None:
    """`c2v generate` moves a clip's world, so its views do not suit the clip's own cameras."""
    if (root := root_holding(conditioning, CONDITIONING)) is None:
        return
    name = conditioning.resolve().relative_to(root / CONDITIONING)
    if not (path := root / CAMERAS / name).is_file():
        return
    pairs = zip(read_pose_file(path).camera_from_world, posed.camera_from_world, strict=False)
    if not all(np.allclose(*pair, atol=SAME_CAMERA_TOLERANCE) for pair in pairs):
        raise InputError(f"{conditioning}: goes with the cameras in {path}, not {posed.source}")


def _with_conditioning(
    videos: dict[str, PosedVideo], root: Path, is_single: bool
) -> dict[str, ConditionedVideo]:
    if not root.exists():
        raise InputError(f"{root}: no such file or folder")
    files = dict.fromkeys(videos, root) if is_single else _pose_file_of_each(videos, root)
    conditioned = {}
    for name, path in files.items():
        images, cameras = _images_beside(path), read_pose_file(path)
        if (count := images.frame_count()) != len(cameras):
            raise InputError(f"{path}: has {len(cameras)} poses for {count} in {images.path}")
        if count > MAX_CONDITIONING_VIEWS:
            raise InputError(
                f"{path}: past the limit of {MAX_CONDITIONING_VIEWS} conditioning views"
            )
        _check_world(path, videos[name])
        conditioned[name] = ConditionedVideo(videos[name], (images, cameras))
    return conditioned


def _pose_file_of_each(videos: dict[str, PosedVideo], root: Path) -> dict[str, Path]:
    files = find_files(root, ".txt")
    partners = pair_names(videos, files)
    if missing := [name for name in videos if name not in partners]:
        raise InputError(f"{root}: holds no {missing[0]}.txt, for its conditioning views")
    return {name: files[partners[name]] for name in videos}


def _images_beside(pose_file: Path) -> Video:
    suffixes = sorted(IMAGE_SUFFIXES | VIDEO_SUFFIXES)
    for suffix in ("", *suffixes, *map(str.upper, suffixes)):
        if (path := pose_file.with_suffix(suffix)) != pose_file and path.exists():
            return Video(path.absolute())
    raise InputError(
        f"{pose_file}: no folder of images, image or video of that name lies beside it"
    )
