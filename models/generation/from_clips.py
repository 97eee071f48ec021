"""Requests for videos from annotated clips."""

from dataclasses import replace
from functools import partial

from torch.utils.data import default_collate

from clipset.samples import Split, Window, load_sample
from clipset.store.clip import Clip
from clipset.store.collection import ClipSet
from clipset.store.stretches import video_digest
from clipset.support.names import video_name
from models.batch import Batch
from models.conditioning import add_conditioning_images, model_sampling
from models.explicit.stereo import with_depth_from_views, with_given_depth
from models.generation.inputs import Inputs
from models.generation.options import DepthFrom
from models.generation.request import Target, VideoRequest, VideoRequests
from models.interface import FamilySettings
from models.support.fingerprint import clips_fingerprint, digest


def clip_requests(
    clips: ClipSet, split: Split, model: FamilySettings, depth_from: DepthFrom = "views"
) -> VideoRequests:
    split.check(clips)
    source = depth_from if model.needs.depth or model.needs.movers else None
    chosen = {clip_id: clips[clip_id] for clip_id in split.windows}
    readers = {
        clip_id: partial(_read, chosen[clip_id], window, model, source)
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
        depth_from=source,
    )


def _read(
    clip: Clip, window: Window, model: FamilySettings, depth_from: DepthFrom | None
) -> VideoRequest:
    usual = replace(model_sampling(model), reference_cameras=True)
    sampling = model_sampling(model) if depth_from == "clip" else usual
    sample = load_sample(clip, window, sampling)
    if depth_from == "clip":
        add_conditioning_images(sample, clip, model)
    batch, scored_cameras = Batch.from_samples(default_collate([sample])), None
    if depth_from == "views":
        batch = with_depth_from_views(batch)
        if not model.needs.depth:  # It reads the median alone.
            batch = with_given_depth(batch, None)
    elif sampling != usual:
        # It is given the cameras that its depth agrees with, and scored like every other model.
        sample = load_sample(clip, window, replace(usual, pixels=False))
        scored_cameras = Batch.from_samples(default_collate([sample])).all_cameras()
    frames = list(window.target)
    footage, link = video_digest(clip.digest), video_name(clip.source_url or "")
    target = Target(clip.id, footage, frames, clip.source_frames[frames].tolist(), link)
    times, cameras = sample["target"]["timestamps_us"].numpy(), f"{sample['cameras']} cameras"
    return VideoRequest(batch, times, cameras, target, scored_cameras, depth_from=depth_from)
