"""Exporting the clips of a dataset."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import track

from clipset.errors import InputError
from clipset.formats import format_named
from clipset.formats.interface import Format
from clipset.formats.writing.destination import file_names, filling
from clipset.formats.writing.scene import Scene, write_json
from clipset.formats.writing.settings import ExportSettings
from clipset.store.collection import ClipSet, open_some_clips
from clipset.store.held_out import is_held_out
from clipset.store.storage import Location, is_within
from clipset.store.training_scale import has_usable_reference, metric_scale, training_scale
from clipset.support.pools import map_ahead
from clipset.support.terminal import counted

MANIFEST = "clips.json"
# The codecs release the interpreter's lock. More threads would only queue for it.
MAX_THREADS = 8


def export_clips(dataset: str | Location, folder: Path, settings: ExportSettings) -> str:
    """Write the clips into a new or empty folder, whole or not at all. Returns a summary."""
    form = format_named(settings.format)
    if (write_clip := form.write_clip) is None:
        raise InputError(f"c2v reads the format {settings.format}, but cannot write it")
    clips = open_some_clips(dataset, settings.subset)
    _check(form, clips, folder, settings)
    names = file_names(settings.clips or clips.ids, form.needs_ascii)
    held_out = dict(zip(clips.ids, is_held_out(clips).tolist(), strict=True))
    needs_reference = settings.cameras == "reference"
    prefers_reference = form.is_for_training if settings.cameras == "auto" else needs_reference
    manifest = {}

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
            manifest[name] = {
                "id": clip_id,
                "part": part,
                "caption": clip.caption,
                "cameras": "reference" if uses_reference else clip.depth_cameras,
                "scale_source": "reference" if uses_reference else clip.scale_source,
                "scale": scale,
                "in_metres": settings.metres,
                "flags": clip.flags,
            }
            yield Scene(clip, name, part, uses_reference, scale, settings)

    with (
        filling(folder) as staging,
        closing(_in_threads(lambda scene: write_clip(scene, staging), scenes())) as results,
    ):
        console = Console(stderr=True)
        shown = track(results, "Exporting", len(names), console=console, transient=True)
        form.write_shared(iter(shown), staging)
        write_json(staging / MANIFEST, manifest)
    return f"Exported {counted(len(names), 'clip')} to {folder} as {settings.format}"


def _check(form: Format, clips: ClipSet, folder: Path, settings: ExportSettings) -> None:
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
    if is_within(folder, clips.dataset.shards):
        raise InputError(f"{folder}: other files among the shards would mislead their readers")


def _in_threads(
    work: Callable[[Scene], Any], scenes: Iterable[Scene]
) -> Generator[Any, None, None]:
    """`map`, with few clips under way at once. Closing it waits for those."""
    threads = min(MAX_THREADS, os.cpu_count() or 1)
    with ThreadPoolExecutor(threads) as pool:
        yield from map_ahead(pool, work, scenes, ahead=threads)
