"""`c2v generate`: from a model and its input to a folder of videos."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from clipset.curation.splits import Mask
from clipset.errors import InputError
from clipset.samples import Split
from clipset.samples.selection import whole_dataset
from clipset.store.collection import ClipSet, open_some_clips
from clipset.store.held_out import has_id
from clipset.support.names import seeded_hash
from clipset.support.options import flag
from clipset.support.terminal import clips_in_words, counted, printable
from models.conditioning import WITHOUT_DEPTH, ids_without_depth
from models.explicit.stereo import count_walls
from models.generation.choice import chosen_split
from models.generation.folder import GenerationConfig, VideoFolder
from models.generation.from_clips import clip_requests
from models.generation.from_image import image_requests
from models.generation.inputs import as_typed
from models.generation.options import GenerateOptions
from models.generation.page import write_page
from models.generation.request import VideoRequests
from models.generation.source import ModelSource, model_source
from models.support.memory import advising_on_memory
from models.support.processes import processes
from models.training.config import with_test_part
from models.training.footage import TrainedFootage

SAMPLING_OPTIONS = ("steps", "guidance", "eta", "conditioning", "last_views")


def generate(model: str | Path, folder: str | Path, options: GenerateOptions) -> None:
    """Write videos, with their targets and cameras, to `folder`. Finished videos are skipped.

    `model` is a run, a checkpoint or a published model's name.

    Example:
        generate("runs/tiny", "out", GenerateOptions(FromClips(count=8), steps=25))
    """
    source = model_source(model, options.weights)
    if options.from_image.image:
        requests, split = image_requests(options.from_image, options.stride, source.settings), None
    else:
        requests, split = _requests_of_clips(source, options)
    generate_requests(source, requests, Path(folder), options, split)


def generate_requests(
    source: ModelSource,
    requests: VideoRequests,
    root: Path,
    options: GenerateOptions,
    split: Split | None = None,
) -> None:
    """Of `options`, those that choose the input play no part. A `split` is saved for reuse."""
    sampling = _chosen_sampling(source.settings.sampling, options)
    precision = options.precision or ("float16" if torch.cuda.is_available() else "float32")
    as_saved = json.loads(json.dumps(asdict(sampling)))
    config = GenerationConfig(
        source.identity,
        requests.fingerprint,
        as_saved,
        options.seed,
        precision,
        requests.depth_from,
    )
    folder, names = VideoFolder(root), list(requests.readers)
    inputs = replace(requests.inputs, model=source.name)
    folder.check(config, inputs, names)

    remedies = ["--precision float16"] if precision == "float32" else []
    with advising_on_memory("in generating", remedies), processes(options.devices) as fabric:
        own = [
            name for name in names[fabric.global_rank :: fabric.world_size] if name not in folder
        ]
        model = source.load().to(fabric.device, getattr(torch, precision)) if own else None
        for number, name in enumerate(own, 1):
            assert model is not None
            request = requests.readers[name]()
            seed = seeded_hash(options.seed, request.noise_name or name)
            generator = torch.Generator().manual_seed(seed)
            frames = model.sample(request.batch, generator, sampling)
            if number == 1:  # Not before, so that a run which cannot start does not tie the folder.
                folder.begin(config, inputs, split)
            is_read = model.views_read(request.batch, sampling)[0]
            folder.add(
                name, request, frames, is_read, requests.exposed.get(name), model.copied_frames
            )
            dropped = source.settings.needs.context and (~is_read).sum()
            note = f", without {dropped} of its context views" if dropped else ""
            if request.depth_from == "views" and (walls := count_walls(request.batch)):
                note += f", with {counted(walls, 'view')} as a flat wall (no parallax or overlap)"
            fabric.print(f"{number}/{len(own)} {printable(name)}{note}", flush=True)
        fabric.barrier()
        if fabric.is_global_zero:
            captions = {name: requests.captions.get(name, "") for name in names}
            write_page(folder, captions, source.name)
        fabric.print(f"Videos in {root / 'generated'}: {len(names)}. See them in {folder.page}")


def _chosen_sampling(own: Any, options: GenerateOptions) -> Any:
    given = {name: getattr(options, name) for name in SAMPLING_OPTIONS}
    changes = {name: value for name, value in given.items() if value is not None}
    for name in changes:
        if not hasattr(own, name):
            raise InputError(f"{flag(name)}: not a setting of this model's sampler")
    return replace(own, **changes)


def _requests_of_clips(
    source: ModelSource, options: GenerateOptions
) -> tuple[VideoRequests, Split]:
    data, subset = options.from_clips.data, options.from_clips.subset
    if data is None:
        if source.config is None:
            raise InputError("nothing to generate from: give --data or --image")
        data = source.config.data
        subset = subset or with_test_part(source.config.subset)
    clips = open_some_clips(data, subset)
    footage = source.footage(clips)
    is_exposed = _is_exposed(clips, footage)
    split, notes = chosen_split(
        clips, options.from_clips, options.stride, source.settings, is_exposed
    )
    verdicts = dict(zip(clips.ids, is_exposed.tolist(), strict=True))
    requests = clip_requests(clips, split, source.settings, options.from_clips.depth_from)
    known = {
        name: verdicts[name] for name in split.windows if verdicts[name] or footage.is_complete
    }
    for note in notes:
        print(note)
    marks = {
        "exposed, since the model may have trained on them": [
            name for name, is_seen in known.items() if is_seen
        ],
        "unknown, since the model's training is not all recorded": [
            name for name in split.windows if name not in known
        ],
    }
    for mark, names in marks.items():
        if names:
            print(f"Marked as {mark}: {clips_in_words(names)}")
    lacking = ids_without_depth((clips[name] for name in split.windows), source.settings)
    if lacking and requests.depth_from == "clip":
        print(f"{WITHOUT_DEPTH}: {clips_in_words(lacking)}")
    typed = as_typed(options.from_clips, data=data, subset=subset, stride=options.stride)
    return replace(requests, exposed=known, inputs=replace(requests.inputs, options=typed)), split


def _is_exposed(clips: ClipSet, footage: TrainedFootage) -> Mask:
    if not len(footage.table):
        return np.zeros(len(clips), bool)
    # A clip outside the subset may be what links one of its clips to one that was trained on.
    whole = whole_dataset(clips)
    return footage.exposes(whole)[has_id(whole, clips.ids)]
