"""Refusing two runs whose figures do not answer the same question."""

import numpy as np

from clipset.errors import InputError
from eval.failures import Row
from eval.generated import target_difference
from eval.report import Report

SAME_CONDITIONING = "score both with one --conditioning"
SAME_FRAMES = "generate both with one --split"
# Far above the rounding of a pose file, and below the digits that are printed.
SAME_PATH_TOLERANCE = 5e-4
_MUST_BE_EQUAL = {
    "frames": "has another number of frames in each run",
    "left_out": f"has other frames left out in each run; {SAME_CONDITIONING}",
    "given_frames": "begins with another number of copied frames in each run",
}


def command_of(run: Report) -> str:
    row = next(iter(run["per_video"].values()))
    if "rot_err" in row:
        return "eval.camera_metrics"
    return "eval.consistency" if "left_out" in row else "eval.video_metrics"


def check_alike(first: Report, second: Report) -> None:
    commands = command_of(first), command_of(second)
    if commands[0] != commands[1]:
        raise InputError("only one of the two runs is of {}, the other of {}".format(*commands))
    for which, run in ("first", first), ("second", second):
        # Its camera metrics hold enough: each reference's `no_motion`.
        if "missing" not in run and commands[0] != "eval.camera_metrics":
            raise InputError(
                f"the {which} run was scored by c2v 0.2.0 or earlier, which did not record its "
                f"targets; run {commands[0]} on its videos again"
            )
    settings = first["settings"], second["settings"]
    if len({bool(each.get("skip_first")) for each in settings}) > 1:
        raise InputError("only one of the two runs has --skip-first")
    # On the same videos, two estimators are a second opinion.
    if all(settings[0].get(key) != settings[1].get(key) for key in ("estimator", "videos")):
        raise InputError("the two runs have different estimators; score both with one --estimator")
    for name, row in first["per_video"].items():
        if name in second["per_video"] and (
            cause := row_difference(row, second["per_video"][name])
        ):
            raise InputError(f"{name} {cause}")


def row_difference(first: Row, second: Row) -> str | None:
    """By what both rows record. That of an unreadable video records little."""
    shared = {key for key in first if first[key] is not None and second.get(key) is not None}
    if difference := target_difference(first.get("target"), second.get("target")):
        return f"has other target frames in each run ({difference}); {SAME_FRAMES}"
    if "size" in shared and first["size"] != second["size"]:
        sizes = " against ".join("{1}x{0}".format(*row["size"]) for row in (first, second))
        return f"is scored at another size in each run ({sizes}); score both with one --max-size"
    for key, cause in _MUST_BE_EQUAL.items():
        if key in shared and first[key] != second[key]:
            return cause
    # Two machines encode the same frames a little differently, so records outrank pixels.
    by_pixels = "target_digest" in shared and "target" not in shared
    if by_pixels and first["target_digest"] != second["target_digest"]:
        return "has other target frames in each run; score both against one folder of targets"
    paths = []
    if "path_signature" in shared:
        paths = [row["path_signature"] for row in (first, second)]
    elif {"no_motion", "frames"} <= shared:
        paths = [list(row["no_motion"].values()) for row in (first, second)]
    if paths and not np.allclose(paths[0], paths[1], rtol=0, atol=SAME_PATH_TOLERANCE):
        return "is scored against other reference cameras in each run"
    return None
