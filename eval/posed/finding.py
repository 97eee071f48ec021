"""Finding each video's cameras and conditioning views, and checking them before the long work."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from clipset.errors import InputError
from clipset.names import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from clipset.posefile import Trajectory, read_pose_file
from clipset.storage import Location
from eval.camera.references import Case, Pairing, pair_with_references
from eval.generated import (
    CAMERAS,
    CONDITIONING,
    GENERATED,
    TARGETS,
    frame_lists_of,
    output_holding,
    part_of,
)
from eval.videos import Video, find_files, is_one_video, pair_names

# One to leave out, between two to fit.
MIN_FRAMES = 3
MAX_CONDITIONING_VIEWS = 64
# Above the rounding of a pose file.
SAME_CAMERA_TOLERANCE = 1e-4


@dataclass(frozen=True)
class PosedVideo:
    case: Case
    conditioning: Video | None = None
    """If None, the video's first frame stands in."""
    conditioning_cameras: Trajectory | None = None
    """If None, the conditioning view is the first of those frames, under the first camera."""


@dataclass(frozen=True)
class Found:
    videos: dict[str, PosedVideo]
    conditioning: str
    """Where the conditioning views come from, in words."""
    pairing: Pairing


def find_posed_videos(
    videos: Path,
    reference: Location | None,
    conditioning: Path | None,
    subset: str | None,
    stride: int | None,
    frame_lists: Path | None,
) -> Found:
    videos = part_of(videos, GENERATED)
    if (reference := reference or frame_lists_of(videos)) is None:
        raise InputError(
            f"{videos}: not an output of c2v generate; give its cameras as --reference"
        )
    pairing = pair_with_references(videos, reference, subset, stride, frame_lists)
    for unreadable in pairing.unreadable.values():
        raise InputError(unreadable.reason)
    for case in pairing.cases.values():
        if len(case.frames) < MIN_FRAMES:
            raise InputError(f"{case.video.path}: has under the {MIN_FRAMES} frames that it takes")

    # Only an output's own cameras are sure to share the world of its conditioning views.
    output = None
    if isinstance(reference, Path):
        output = output_holding(part_of(reference, CAMERAS), CAMERAS)
    if conditioning is None and output and (output / CONDITIONING).is_dir():
        conditioning = output / CONDITIONING
    if conditioning is not None:
        is_single = conditioning.is_file() and is_one_video(videos)
        posed, source = _with_pose_files(pairing.cases, conditioning, is_single), str(conditioning)
    elif output and (output / TARGETS).is_dir():  # As release 0.1 wrote it.
        posed = _with_targets(pairing.cases, output / TARGETS)
        source = f"the first frames in {output / TARGETS}"
    else:
        posed = {name: PosedVideo(case) for name, case in pairing.cases.items()}
        source = "none given, so each video's first frame"
    return Found(posed, source, pairing)


def _check_world(conditioning: Path, case: Case) -> None:
    """`c2v generate` moves a clip's world, so its views do not suit the clip's own cameras."""
    if (output := output_holding(conditioning, CONDITIONING)) is None:
        return
    name = conditioning.resolve().relative_to(output / CONDITIONING)
    if not (path := output / CAMERAS / name).is_file():
        return
    pairs = zip(read_pose_file(path).camera_from_world, case.camera_from_world, strict=False)
    if not all(np.allclose(*pair, atol=SAME_CAMERA_TOLERANCE) for pair in pairs):
        raise InputError(f"{conditioning}: goes with the cameras in {path}, not with {case.source}")


def _with_pose_files(cases: dict[str, Case], root: Path, is_single: bool) -> dict[str, PosedVideo]:
    if not root.exists():
        raise InputError(f"{root}: no such file or folder")
    files = dict.fromkeys(cases, root) if is_single else _file_of_each(cases, root, ".txt")
    posed = {}
    for name, path in files.items():
        images, cameras = _images_beside(path), read_pose_file(path)
        if (count := images.frame_count()) != len(cameras):
            raise InputError(f"{path}: has {len(cameras)} poses for {count} in {images.path}")
        if count > MAX_CONDITIONING_VIEWS:
            raise InputError(
                f"{path}: past the limit of {MAX_CONDITIONING_VIEWS} conditioning views"
            )
        _check_world(path, cases[name])
        posed[name] = PosedVideo(cases[name], images, cameras)
    return posed


def _with_targets(cases: dict[str, Case], root: Path) -> dict[str, PosedVideo]:
    files = _file_of_each(cases, root, ".mp4")
    return {name: PosedVideo(cases[name], Video(path)) for name, path in files.items()}


def _file_of_each(cases: dict[str, Case], root: Path, suffix: str) -> dict[str, Path]:
    files = find_files(root, suffix)
    partners = pair_names(cases, files)
    if missing := [name for name in cases if name not in partners]:
        raise InputError(f"{root}: holds no {missing[0]}{suffix}, for its conditioning views")
    return {name: files[partners[name]] for name in cases}


def _images_beside(pose_file: Path) -> Video:
    suffixes = sorted(IMAGE_SUFFIXES | VIDEO_SUFFIXES)
    for suffix in ("", *suffixes, *map(str.upper, suffixes)):
        if (path := pose_file.with_suffix(suffix)) != pose_file and path.exists():
            return Video(path.absolute())
    raise InputError(
        f"{pose_file}: no folder of images, image or video of that name lies beside it"
    )
