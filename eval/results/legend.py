"""What a reader must know to read the table, and what its maker should know about the videos."""

from collections.abc import Iterator

from clipset.support.terminal import counted
from eval.camera.summary import TRIALS
from eval.report import Report, some
from eval.results.entries import MOTIONLESS
from eval.results.figures import LABELS


def legend(report: Report) -> list[str]:
    """Sentences for a caption."""
    return [*_on_intervals(report), *_on_frames(report), *_on_cameras(report)]


def notes(report: Report) -> list[str]:
    found = []
    for model in report["models"]:
        for own in report["reports"][model].values():
            found += [f"{model}: {note}" for note in _on_videos(own)]
            found += [f"{k}: not computed: {why}" for k, why in own.get("not_computed", {}).items()]
    return list(dict.fromkeys(found))


def _on_intervals(report: Report) -> Iterator[str]:
    first, last = report["rows"][0], report["rows"][-1]
    if (sources := first["source_videos"]) < 2:
        yield "All targets come from one source video, which gives no interval and no test."
    else:
        yield f"± is half of the 95% interval over {sources} source videos."
        yield f"† marks a paired difference from {report['baseline']} at the 5% level."
    if last["targets"] < first["targets"]:
        yield (
            f"The bounds cover the {last['targets']} of {first['targets']} targets of which a "
            "model has a video."
        )
    if any("clip" in (row["depth"] or "") for row in report["rows"]):
        yield "A model with depth from the clip was given depth made from its targets too."


def _on_frames(report: Report) -> Iterator[str]:
    if not (scored := _reports(report, "video_metrics")):
        yield "Without targets, video quality was not measured."
        return
    for key in dict.fromkeys(key for each in scored for key in each["not_computed"]):
        lacking = [row["model"] for row in report["rows"] if row[key] is None]
        which = f" for {', '.join(lacking)}" * (len(lacking) < len(report["rows"]))
        yield f"{LABELS[key]} was not computed{which}."
    with_fvd = [each for each in scored if each["fvd"] is not None]
    if len({each["videos"] for each in with_fvd}) > 1 or any(each["missing"] for each in with_fvd):
        yield "FVD covers the videos that exist, and compares only between rows with as many."
    if size := report["settings"]["max_size"]:
        yield f"Frames are scored at no more than {size} pixels a side."
    if report["settings"]["skip_first"]:
        yield "The frame measures leave out the first frame."
    else:
        yield f"Only the published protocol scores the first frame, and not of the {MOTIONLESS}."


def _on_cameras(report: Report) -> Iterator[str]:
    if not (scored := _reports(report, "camera_metrics")):
        yield "Without reference cameras, camera errors were not measured."
        return
    if counts := sorted({count for each in scored for count in each.get("frame_counts", ())}):
        frames = str(counts[0]) + f" to {counts[-1]}" * (len(counts) > 1)
        yield f"Camera errors are sums over {frames} frames, and RotErr is in radians."
    for model, own in report["reports"].items():
        if own.get("camera_metrics", {}).get("fit_is_guess"):
            yield f"The videos of {model} are only assumed to be cropped, and not stretched."
    if report["settings"]["estimator"] != "glomap":
        yield "Cameras are not GLOMAP's, so their errors do not compare with published ones."
    elif (trials := report["settings"]["trials"]) != TRIALS:
        yield f"GLOMAP ran {counted(trials, 'trial')} on each video, and not {TRIALS}."


def _reports(report: Report, kind: str) -> list[Report]:
    return [each[kind] for each in report["reports"].values() if kind in each]


def _on_videos(report: Report) -> Iterator[str]:
    yield from report["notes"]
    if names := [name for name in report["unpaired"] if name not in (report["missing"] or ())]:
        yield f"{len(names)} left out for want of a pair: {some(names)}"
    if names := list(report["missing"] or ()):
        yield f"{counted(len(names), 'video')} missing: {some(names)}"
    if names := [name for name, row in report["per_video"].items() if row.get("poor")]:
        yield f"{counted(len(names), 'doubtful reconstruction')}: {some(names)}"
    if count := report["exposure_unknown"]:
        yield f"Not known to be held out, for want of a record: {counted(count, 'video')}."
