"""Exporting the clips of a dataset."""

import os
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import track

from clipset.errors import InputError
from clipset.formats import format_named
from clipset.formats.interface import Format
from clipset.formats.writing.destination import checked_folder, file_names, filling
from clipset.formats.writing.scene import Scene, UnfitClipError, write_json
from clipset.formats.writing.settings import ExportSettings
from clipset.store.clip import Clip
from clipset.store.collection import ClipSet, open_some_clips
from clipset.store.held_out import is_held_out
from clipset.store.storage import Location
from clipset.store.training_scale import has_usable_reference, metric_scale, training_scale
from clipset.support.pools import map_ahead
from clipset.support.terminal import clips_in_words, counted

MANIFEST, LEFT_OUT = "clips.json", "left-out.json"
_IDS_SHOWN = 5
# The codecs release the interpreter's lock. More threads would only queue for it.
MAX_THREADS = 8


def export_clips(dataset: str | Location, folder: str | Path, settings: ExportSettings) -> str:
    """Write the clips into a new or empty folder, whole or not at all. Returns a summary."""
    form = format_named(settings.format)
    if (write_clip := form.write_clip) is None:
        raise InputError(f"c2v reads the format {settings.format}, but cannot write it")
    clips = open_some_clips(dataset, settings.subset)
    folder = checked_folder(folder, clips.dataset)
    _check(form, clips, settings)
    names = file_names(settings.clips or clips.ids, form.needs_ascii)
    held_out = dict(zip(clips.ids, is_held_out(clips).tolist(), strict=True))
    needs_reference = settings.cameras == "reference"
    prefers_reference = form.is_for_training if settings.cameras == "auto" else needs_reference
    manifest, left_out, without_depth = {}, defaultdict(list), []

    def scenes() -> Iterator[Scene]:
        for clip_id, name in names.items():
            clip, part = clips[clip_id], "test" if held_out[clip_id] else "train"
            if needs_reference and clip.reference_camera_from_world is None:
                raise InputError(f"{dataset}: clip {clip_id} has no reference cameras")
            is_usable = has_usable_reference(clip, settings.metres)
            uses_reference = needs_reference or (prefers_reference and is_usable)
            scale = training_scale(clip, uses_reference) if form.is_for_training else 1.0
            if settings.metres:
                scale = metric_scale(clip, uses_reference)
            yield Scene(clip, name, part, uses_reference, scale, settings)

    def write(scene: Scene) -> tuple[Scene, Any]:
        try:
            if form.has_depth:
                _require_parallax(scene.clip)
            return scene, write_clip(scene, staging)
        except UnfitClipError as error:
            return scene, error

    def recorded(results: Iterable[tuple[Scene, Any]]) -> Iterator[Any]:
        for scene, result in results:
            if not isinstance(result, UnfitClipError):
                manifest[scene.name] = _entry(scene)
                if form.has_depth and not scene.clip.has_depth:
                    without_depth.append(scene.clip.id)
                yield result
            elif settings.clips:
                raise InputError(f"{settings.format} cannot hold clip {scene.clip.id}: {result}")
            else:
                left_out[str(result)].append(scene.clip.id)

    with filling(folder) as staging, closing(_in_threads(write, scenes())) as results:
        console = Console(stderr=True)
        shown = track(results, "Exporting", len(names), console=console, transient=True)
        form.write_shared(recorded(shown), staging)
        if not manifest:
            reasons = "; ".join(left_out)
            raise InputError(f"{dataset}: {settings.format} can hold none of its clips: {reasons}")
        write_json(staging / MANIFEST, manifest)
        if left_out:
            write_json(staging / LEFT_OUT, left_out)
    lines = [f"Exported {counted(len(manifest), 'clip')} to {folder} as {settings.format}"]
    some = partial(clips_in_words, most=_IDS_SHOWN)
    lines += [f"Left out {some(ids)}: {why}; see {LEFT_OUT}" for why, ids in left_out.items()]
    if without_depth:
        lines.append(f"No depth or points for {some(without_depth)}: annotated with --depth none")
    return "\n".join(lines)


def _require_parallax(clip: Clip) -> None:
    """Cameras that were annotated alone still make a scene, unless they stand in one place."""
    if not clip.has_depth and ("no_parallax" in clip.flags or "no_depth" not in clip.flags):
        raise UnfitClipError("no parallax, so no depth, and the scene would be empty")


def _entry(scene: Scene) -> dict[str, Any]:
    clip, uses_reference = scene.clip, scene.uses_reference
    return {
        "id": clip.id,
        "part": scene.part,
        "caption": scene.caption,
        "cameras": "reference" if uses_reference else clip.depth_cameras,
        "scale_source": "reference" if uses_reference else clip.scale_source,
        "scale": scene.scale,
        "in_metres": scene.settings.metres,
        "flags": clip.flags,
    }


def _check(form: Format, clips: ClipSet, settings: ExportSettings) -> None:
    if form.has_depth and settings.cameras == "reference":
        raise InputError(
            f"{settings.format} holds depth, which agrees with the annotated cameras only; "
            "for the reference's, annotate with --poses reference"
        )
    if form.has_video and settings.every != 1:
        raise InputError(f"{settings.format} holds whole videos, so --every does not apply")
    if missing := [clip_id for clip_id in settings.clips if clip_id not in clips]:
        within = f" in subset {clips.subset}" if clips.subset else ""
        raise InputError(f"{clips.dataset.root}: has no clip {', '.join(missing)}{within}")


def _in_threads(
    work: Callable[[Scene], Any], scenes: Iterable[Scene]
) -> Generator[Any, None, None]:
    """`map`, with few clips under way at once. Closing it waits for those."""
    threads = min(MAX_THREADS, os.cpu_count() or 1)
    with ThreadPoolExecutor(threads) as pool:
        yield from map_ahead(pool, work, scenes, ahead=threads)
