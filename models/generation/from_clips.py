"""Requests for videos from annotated clips."""

from dataclasses import replace
from functools import partial

from torch.utils.data import default_collate

from clipset.samples import Split, Window, load_sample
from clipset.store.clip import Clip
from clipset.store.collection import ClipSet
from clipset.store.stretches import video_digest
from models.batch import Batch
from models.conditioning import add_conditioning_images, model_sampling
from models.generation.inputs import Inputs
from models.generation.request import Target, VideoRequest, VideoRequests
from models.interface import FamilySettings
from models.support.fingerprint import clips_fingerprint, digest


def clip_requests(clips: ClipSet, split: Split, model: FamilySettings) -> VideoRequests:
    split.check(clips)
    chosen = {clip_id: clips[clip_id] for clip_id in split.windows}
    readers = {
        clip_id: partial(_read, chosen[clip_id], window, model)
        for clip_id, window in split.windows.items()
    }
    inputs = clips_fingerprint(chosen.values()), repr(split.windows)
    contents = {
        clip_id: digest([f"{clip.digest} {len(clip)} {split.windows[clip_id]}".encode()])
        for clip_id, clip in chosen.items()
    }
    return VideoRequests(
        readers,
        digest(map(str.encode, inputs)),
        captions={clip_id: clip.caption or "" for clip_id, clip in chosen.items()},
        inputs=Inputs(contents=contents),
    )


def _read(clip: Clip, window: Window, model: FamilySettings) -> VideoRequest:
    sample = load_sample(clip, window, model_sampling(model))
    add_conditioning_images(sample, clip, model)
    batch, scored_cameras = Batch.from_samples(default_collate([sample])), None
    if model.needs.depth:
        # It is given the cameras that its depth agrees with, and scored like every other model.
        usual = replace(model_sampling(model), pixels=False, reference_cameras=True)
        sample = load_sample(clip, window, usual)
        scored_cameras = Batch.from_samples(default_collate([sample])).all_cameras()
    frames = list(window.target)
    target = Target(clip.id, video_digest(clip.digest), frames, clip.source_frames[frames].tolist())
    times = sample["target"]["timestamps_us"].numpy()
    return VideoRequest(batch, times, f"{sample['cameras']} cameras", target, scored_cameras)
