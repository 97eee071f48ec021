"""What each score and flag means, for the report, the viewer and docs/reference/scores.md.

`python -m clipset.curation.glossary` prints that page's tables.
"""

from typing import Literal, NamedTuple

BadEnd = Literal["high", "low"] | None


class Score(NamedTuple):
    bad_end: BadEnd
    """None where neither end is a fault, or both are."""
    meaning: str


SCORES: dict[str, dict[str, Score]] = {
    "Picture": {
        "blur": Score(
            "high",
            "The share of the image's gradient that survives a 9-pixel blur, at a short side of "
            "256, along the worse axis. Sharp footage has 0.3 to 0.45, and 1 is featureless.",
        ),
        "worst_blur": Score("high", "The blur of the most blurred frame."),
        "brightness": Score(None, "The mean grey level, from 0 (black) to 1 (white)."),
        "underexposed": Score("high", "The share of pixels at grey level 15 or less."),
        "overexposed": Score("high", "The share of pixels at grey level 250 or more."),
        "moving_share": Score("high", "The share of pixels that the masks call moving."),
        "frame_count": Score(None, "The number of stored frames."),
        "seconds": Score(None, "The time from the first frame to the last."),
        "width": Score(None, "The width of the stored frames, in pixels."),
        "height": Score(None, "The height of the stored frames, in pixels."),
        "fov_degrees": Score(None, "The horizontal field of view."),
    },
    "Movement": {
        "travel": Score(
            "low", "The path's length over the median depth, which compares across clips."
        ),
        "path_length": Score(
            None,
            "The path's length in the clip's own unit, through one camera every 0.2 s so that "
            "jitter adds little.",
        ),
        "rotation_degrees": Score(None, "The sum of the turns between cameras 0.2 s apart."),
        "jumps": Score(
            "high",
            "The number of steps that exceed four times the local speed by more than 2 degrees, "
            "or 3.5% of the median depth.",
        ),
        "parallax_degrees": Score(
            "low", "The median angle under which a tracked point was seen. Depth needs it."
        ),
    },
    "Cameras": {
        "reprojection_error": Score(
            "high", "How many pixels the cameras miss the tracked points by, in the median frame."
        ),
        "worst_frame_error": Score("high", "The reprojection error of the worst frame, in pixels."),
        "track_error": Score(
            "high", "For a network's clip, the least reprojection error that any cameras reach."
        ),
        "track_inliers": Score("low", "The share of the tracked points' sightings that fit."),
        "fewest_tracks": Score("low", "The number of fitting tracks in the frame that has fewest."),
        "weakest_link": Score(
            "low", "The number of inlier tracks that cross the weakest point of the clip."
        ),
        "scale_link": Score(
            "low", "The number of inlier tracks that pass the scale on, at the worst keyframe."
        ),
        "step_agreement": Score(
            "low", "The share of matches that fit the cameras, in the worst pair of keyframes."
        ),
        "rotation_uncertainty_degrees": Score(
            "high", "The uncertainty of the rotation between two frames."
        ),
        "direction_uncertainty_degrees": Score(
            "high", "The uncertainty of the direction of travel over half of the path."
        ),
        "position_uncertainty": Score(
            "high", "The uncertainty of a camera's place, as a share of the path's extent."
        ),
        "focal_uncertainty": Score(
            "high", "The uncertainty of the focal length, as a share of it; 0 if it was given."
        ),
        "interpolated_frames": Score(
            "high", "The number of frames whose cameras come from their neighbours."
        ),
        "unposed_frames": Score(
            "high", "The number of the input's frames that were left out, as they have no pose."
        ),
        "reference_epipolar_error": Score(
            "high", "How many pixels the reference cameras miss the tracks by."
        ),
        "refinement_gain": Score(
            None, "The share by which refinement lowered the error of held-out tracks."
        ),
        "keyframe_share": Score(None, "The share of the frames that the geometry network saw."),
    },
    "Depth": {
        "depth_coverage": Score("low", "The share of pixels that have depth."),
        "depth_disagreement": Score(
            "high", "How far the depths of nearby frames differ, as a share of the depth."
        ),
        "depth_jumps": Score(
            "high", "The share of frames whose depth leaps in scale to the next frame's."
        ),
        "flat_confidence": Score(
            "high", "The share of frames whose confidence is the same everywhere."
        ),
        "sensor_share": Score(
            "low", "The share of frames with a sensor's own depth. The rest use their neighbours'."
        ),
        "median_depth": Score(
            None,
            "The median depth in the clip's own unit; 0 where none is known. With the flag "
            "no_depth it is that of the tracked points or the network's keyframes.",
        ),
        "metres_per_unit": Score(None, "The factor that turns the clip's lengths into metres."),
        "metres_spread": Score(
            "high", "How far the frames disagree about that factor, as a share of it."
        ),
    },
}
"""By topic and then by name."""

FLAGS = {
    "no_parallax": "The camera stands or only turns, so the footage does not show its depth.",
    "partial_parallax": "The camera stands or only turns for part of the clip.",
    "no_depth": "The clip has cameras alone: it was annotated with --depth none.",
    "no_pixels": "The clip has no frames: it was published without them.",
    "uncertain_focal": "The footage does not fix the focal length to within 10%.",
    "uncertain_direction": "The footage does not fix the direction of travel to within 2 degrees.",
    "flat_confidence": "In most frames, confidence does not tell good depth from bad.",
    "sensor_depth": "The depth was measured by a sensor. Not a fault.",
    "varying_focal": "The lens zooms, so the intrinsics differ from frame to frame. Not a fault.",
    "rolling_shutter": "The lines of a frame were exposed in turn. Its camera is the middle one's.",
    "undistorted": "The lens's distortion was removed from the stored frames. Not a fault.",
}

_BY_NAME = {name: score for scores in SCORES.values() for name, score in scores.items()}


def bad_end(name: str) -> BadEnd:
    return _BY_NAME[name].bad_end if name in _BY_NAME else None


def markdown() -> str:
    lines = []
    for topic, scores in SCORES.items():
        lines += [f"## {topic}", "", "| Score | Bad end | Meaning |", "|---|---|---|"]
        lines += [f"| `{name}` | {end or ''} | {text} |" for name, (end, text) in scores.items()]
        lines.append("")
    lines += ["## Flags", "", "| Flag | Meaning |", "|---|---|"]
    return "\n".join(lines + [f"| `{name}` | {text} |" for name, text in FLAGS.items()])


if __name__ == "__main__":
    print(markdown())
