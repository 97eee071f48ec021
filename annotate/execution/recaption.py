"""Captions for clips that are already in shards. Their geometry is left as it is."""

from functools import partial

from annotate import captions
from annotate.captions.given import GivenCaptions, caption_changes
from annotate.execution import choice
from annotate.execution.captioning import CaptionService, Outcome
from annotate.execution.cluster import ray_session
from annotate.execution.failures import TaskError, retry_lost
from annotate.execution.needs import caption_needs
from annotate.execution.sharing import refuse_unshared
from annotate.execution.tasks import Tasks, cluster_cpus, for_each, run_to_end
from annotate.geometry.interface import Frames
from annotate.progress import Progress, say
from annotate.settings import Placement
from clipset.errors import InputError
from clipset.store.clip import Clip
from clipset.store.collection import ClipSet, existing_dataset
from clipset.store.folder import append_record
from clipset.store.storage import Location, storage_environment
from clipset.store.upkeep import afterwards, changed_clips, tidy
from clipset.support.terminal import printable


def caption_dataset(
    dataset: str | Location,
    captioner: str = "none",
    captions_file: str | Location | None = None,
    only_missing: bool = False,
    placement: Placement | None = None,
) -> int:
    """Caption a dataset's clips anew, from a file, a model or both. Returns how many changed."""
    if captioner == "none" and captions_file is None:
        raise InputError("name a --captioner, or a file of --captions")
    given, folder = GivenCaptions(captions_file), existing_dataset(dataset)
    with folder.locked():
        clips = ClipSet.from_index(folder, tidy(folder, say))
        from_file = given.for_clips(clips)
        complaints = list(map(printable, given.complaints(clips)))
        if given.ambiguous or (given and not from_file and captioner == "none"):
            raise InputError(complaints[-1])
        for line in complaints:
            say(line)
        wanted = (
            clips.table["caption"].is_null().to_pylist() if only_missing else [True] * len(clips)
        )
        changes = caption_changes(clips, {p: text for p, text in from_file.items() if wanted[p]})
        clips, changed = changed_clips(clips, changes), len(changes)
        rest = [key for p, key in enumerate(clips.ids) if wanted[p] and p not in from_file]
        if rest and captioner != "none":
            with afterwards(partial(tidy, folder)), ray_session():
                refuse_unshared(folder, [])
                changed += run_to_end(_with_model(clips, rest, captioner, placement or Placement()))
            if not changed:
                raise InputError(f"{captions.public_name(captioner)} captioned none of the clips")
    return changed


async def caption_clips(
    clips: ClipSet, ids: list[str], service: CaptionService, tasks: Tasks
) -> int:
    """Log a model's captions for `upkeep.tidy`. A clip on which it fails keeps its own."""
    added = 0

    async def describe(clip_id: str) -> Outcome:
        return await service(await tasks.store(sample, clips[clip_id]))

    async def handle(clip_id: str) -> None:
        nonlocal added
        try:
            outcome = await retry_lost(partial(describe, clip_id))
        except TaskError as error:
            outcome = captions.CaptionError(str(error))
        if isinstance(outcome, str):
            record = {"id": clip_id, "digest": clips[clip_id].digest, "caption": outcome}
            append_record(clips.dataset.pending_captions, record | {"made_by": service.pool.name})
            added += 1
        else:
            say(printable(f"No caption for {clip_id}: {outcome}"))
        progress.advance()

    with Progress(len(ids), "captions") as progress:
        await for_each(ids, handle, service.capacity + cluster_cpus())
    return added


def sample(clip: Clip) -> Frames:
    return clip.frames(captions.sample_frames(len(clip)))


async def _with_model(clips: ClipSet, ids: list[str], captioner: str, placement: Placement) -> int:
    captioner = choice.absolute_if_local(captioner)
    tasks = Tasks(placement.timeout, environment=storage_environment(clips.dataset.root))
    (slots,) = choice.find_slots(placement, caption_needs(captioner), len(ids))
    service = CaptionService(captioner, slots, tasks, placement.gpu_wait)
    try:
        await service.pool.start()
        return await caption_clips(clips, ids, service, tasks)
    finally:
        service.pool.stop()
