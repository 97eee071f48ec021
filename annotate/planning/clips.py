"""From an input to its clips: which frames each one has."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache

import numpy as np

from annotate.execution import watchdog
from annotate.geometry.sensor.recording import Recording
from annotate.planning.fingerprints import Digests, calibration_hash, digests, sensor_hashes
from annotate.planning.layouts import require_one_view
from annotate.planning.optics import Optics, best_calibration, only_cameras
from annotate.planning.plan import ClipPlan
from annotate.planning.sensors import find_sensor
from annotate.planning.shots.finding import find_shots
from annotate.planning.stretches import (
    between_breaks,
    between_gaps,
    chosen_poses,
    only_poses,
    posed_frames,
    within_span,
)
from annotate.settings import Settings
from clipset.errors import InputError, MissingVideoError, VideoError
from clipset.formats.pose_file import Trajectory
from clipset.formats.reading import Source
from clipset.formats.reading.calibration import Calibration
from clipset.formats.reading.poses import Poses
from clipset.formats.reading.sensor import SensorDepth
from clipset.video.media import Media, Shots, Times

# Eleven minutes at 30 fps. At the default size a row's columns then stay well under 2 GiB.
MAX_CLIP_FRAMES = 20_000


Planned = tuple[list[ClipPlan], Digests]


def by_video(sources: Iterable[Source]) -> list[list[Source]]:
    """Groups for `plan_together`, in the order of their first members."""
    groups = defaultdict(list)
    for source in sources:
        groups[source.media or source.id].append(source)
    return list(groups.values())


def plan_together(sources: Sequence[Source], settings: Settings) -> list[Planned | Exception]:
    """Plan sources that share their pixels. A bad input gets its error, and spares the others."""
    outcomes: list[Planned | Exception] = []
    with ExitStack() as closing:
        opened = cache(lambda media: closing.enter_context(media.opened()))
        shots = cache(lambda media: media.shots(find_shots))
        for source in watchdog.progress(sources):
            try:
                outcomes.append(_plan(_with_open_media(source, opened), shots, settings))
            except (InputError, OSError) as error:
                outcomes.append(error.with_traceback(None))
    return outcomes


def _with_open_media(source: Source, opened: Callable[[Media | None], Media]) -> Source:
    try:
        if source.fault is not None:
            raise source.fault
        return replace(source, media=opened(source.media))
    except (MissingVideoError, VideoError):
        _checked_reference(source)  # What is wrong with its poses is told first.
        raise


def _checked_reference(source: Source) -> Trajectory | Poses | None:
    if isinstance(reference := source.reference(), Trajectory) and not source.span:
        _refuse_too_many(source, len(reference))
    return reference


def _refuse_too_many(source: Source, poses: int) -> None:
    if poses > MAX_CLIP_FRAMES:
        raise InputError(f"{source.path}: past the limit of {MAX_CLIP_FRAMES} poses; split it")


def _plan(source: Source, shots: Callable[[Media], Shots], settings: Settings) -> Planned:
    """A clip for each run of poses; or without any, for each stretch of each shot."""
    media, reference = source.media, _checked_reference(source)
    assert media is not None
    if reference is not None:
        whole, chosen = _with_poses(source, media, reference, settings)
        runs = between_breaks(reference, chosen, MAX_CLIP_FRAMES)
        plans, stretches = _parts(source.id, whole, runs), [chosen[run] for run in runs]
        count, reference = len(reference), whole.reference
    elif settings.poses == "reference":
        raise InputError(f"{source.path}: has no pose file, which --poses reference needs")
    else:
        plans = _without_poses(source, media, shots(media), settings)
        stretches, count = [plan.source_frames for plan in plans], len(shots(media)[0])

    frames = np.concatenate([plan.source_frames for plan in plans])
    times = np.concatenate([plan.timestamps_us for plan in plans])
    stated, sensor = source.calibration(), find_sensor(source, settings.depth, frames, times)
    extras = [calibration_hash(stated)] if stated else []
    extras += sensor_hashes(sensor) if sensor else []
    equipped = [
        _equipped(plan, only_cameras(stated, count, own) if stated else None, sensor, settings)
        for plan, own in zip(plans, stretches, strict=True)
    ]
    found = digests(source, media.hashes(), reference, frames[0], extras)
    return [part for plan in equipped for part in _split_at_gaps(source.id, plan)], found


def _split_at_gaps(input_id: str, plan: ClipPlan) -> list[ClipPlan]:
    """Where its poses were lost for long."""
    if not plan.unposed_frames:
        return [plan]
    return _parts(input_id, plan, between_gaps(plan.source_frames, plan.timestamps_us))


def _parts(input_id: str, plan: ClipPlan, runs: list[range]) -> list[ClipPlan]:
    """A frame without a pose counts for the clip before it."""
    if len(runs) == 1:
        return [plan]
    frames, left = plan.source_frames, plan.unposed_frames
    parts: list[ClipPlan] = []
    for run in reversed(runs):
        end = frames[run.stop] if parts else frames[-1] + 1
        unposed = min(left, int(end - frames[run.start]) - len(run)) if run.start else left
        part, left = plan.part(run), left - unposed
        parts.insert(0, replace(part, id=piece_id(input_id, frames[run]), unposed_frames=unposed))
    return parts


def _equipped(
    plan: ClipPlan, stated: Calibration | None, sensor: SensorDepth | None, settings: Settings
) -> ClipPlan:
    """With what is known of its lens, and with its part of the sensor's depth."""
    size = cache(plan.recorded_size)
    has_own = isinstance(plan.reference, Trajectory) and not (settings.intrinsics or stated)
    if not has_own and (calibration := best_calibration(stated, plan.media, size, settings)):
        plan = plan.through(Optics.of(calibration, size(), len(plan), str(plan.media.path)))
    if sensor is None:
        return plan
    lenses = plan.optics.lenses if plan.optics else None
    recording = Recording.of(sensor, plan.source_frames, lenses, size(), plan.max_size)
    return replace(plan, recording=recording)


def _with_poses(
    source: Source, media: Media, reference: Trajectory | Poses, settings: Settings
) -> tuple[ClipPlan, Times]:
    """The clip, and which of the poses it has."""
    posed, keys = posed_frames(reference, media)
    chosen, unposed = chosen_poses(source, reference, posed)
    if isinstance(reference, Trajectory):  # A pose file is one clip. A long capture is split.
        _refuse_too_many(source, len(chosen))
    reference, keys = only_poses(reference, chosen), keys[chosen]
    frames = media.narrowed(keys), keys, posed[chosen], reference.timestamps_us
    plan = ClipPlan(source.id, *frames, settings.max_size, reference, unposed_frames=unposed)
    return plan, chosen


def _without_poses(
    source: Source, media: Media, shots: Shots, settings: Settings
) -> list[ClipPlan]:
    times = shots[0]
    pieces = _pieces(media, shots, within_span(source, times), settings)
    return [
        ClipPlan(
            id=source.id if len(pieces) == 1 else piece_id(source.id, piece),
            media=media.narrowed(times[piece]),
            keys=times[piece],
            source_frames=piece,
            timestamps_us=times[piece] - times[0],
            max_size=settings.max_size,
            reference=None,
        )
        for piece in pieces
    ]


def piece_id(input_id: str, source_frames: Times) -> str:
    return f"{input_id}_{source_frames[0]}"


def _pieces(media: Media, found: Shots, wanted: Times, settings: Settings) -> list[Times]:
    """The numbers of the frames in each clip, out of the `wanted` ones."""
    times, shots = found
    is_kept = np.isin(np.arange(len(times)), wanted[thin(times[wanted], settings.max_fps)])
    thinned = [shot[is_kept[shot]] for shot in shots]
    longest = min(settings.max_clip_frames, MAX_CLIP_FRAMES)
    pieces = [
        piece
        for shot in thinned
        if len(shot)
        for piece in np.array_split(shot, -(-len(shot) // longest))
    ]
    if not pieces:
        raise VideoError(f"{media.path}: its frames are blank")
    require_one_view(media, times[max(pieces, key=len)])
    return pieces


def thin(times_us: Times, max_fps: float) -> Times:
    """The numbers of the frames to keep, so that on average at most `max_fps` are shown."""
    period_us = 1e6 / max_fps
    # Containers round times and phones jitter: 30 fps must not lose frames to a limit of 30.
    slack_us = np.median(np.diff(times_us)) / 4 if len(times_us) > 1 else 0.0
    kept, due_us = [], float(times_us[0])
    for number, time_us in enumerate(times_us.tolist()):
        if time_us >= due_us - slack_us:
            kept.append(number)
            due_us = max(due_us, time_us - 2 * slack_us) + period_us
    return np.array(kept)
