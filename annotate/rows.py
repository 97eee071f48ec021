"""Compressing a clip's frames and depth chunk by chunk, and joining the pieces into its row."""

import io
import json
from dataclasses import asdict, dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
import pyarrow as pa

import fdcomp
from annotate.captions import public_name, sample_frames
from annotate.execution.timing import stage
from annotate.geometry.depth_checks import depth_flags
from annotate.geometry.interface import DepthMaps, Frames
from annotate.geometry.solve import Solution
from annotate.planning.clips import ClipPlan
from annotate.planning.holdings import Origin
from annotate.settings import Settings, fixed_settings
from clipset.curation.description import describe
from clipset.curation.frames import FrameMeasures, measure_frames
from clipset.store.schema import make_row
from clipset.video import clip_video


@dataclass(frozen=True)
class EncodedPiece:
    size: tuple[int, int]
    video: bytes
    depth: bytes
    confidence: bytes
    measures: FrameMeasures


@dataclass(frozen=True)
class RowAssembler:
    """The `stages.Assembler` of an annotation run."""

    settings: Settings
    source: dict[str, str | None]
    origin: Origin
    provenance: dict[str, Any]

    def pack(self, frames: Frames, depth: DepthMaps, confidence: DepthMaps) -> EncodedPiece:
        with stage("encode video"):
            video = clip_video.encode_piece(frames)
        # TRVL runs through a whole clip, so its pieces travel exact and `join` codes them.
        error = self.settings.depth_error if self.settings.depth_codec == "fdc" else None
        with stage("encode depth"):
            blobs = [fdcomp.dumps(each, max_rel_error=error) for each in (depth, confidence)]
        size = frames.shape[1], frames.shape[2]
        return EncodedPiece(size, video, blobs[0], blobs[1], measure_frames(frames, depth))

    def join(
        self,
        plan: ClipPlan,
        solution: Solution,
        pieces: list[EncodedPiece],
        scores: dict[str, float],
        attempt: dict[str, int],
    ) -> tuple[pa.Buffer, Frames | None]:
        """A row without its caption, as Arrow's bytes, and the frames for any captioner."""
        settings, reference, times = self.settings, plan.reference, plan.timestamps_us
        measures = np.concatenate([piece.measures for piece in pieces])
        look = describe(measures, solution.camera_from_world, solution.intrinsics, times)
        video = clip_video.join_pieces((piece.video for piece in pieces), times)
        row = make_row(
            id=plan.id,
            caption=None,
            **self.source,
            source_url=(reference.source or None) if reference else None,
            frame_count=len(plan),
            height=pieces[0].size[0],
            width=pieces[0].size[1],
            scale_source=solution.scale_source,
            depth_cameras="reference" if settings.poses == "reference" else "estimated",
            scores=solution.scores | scores | look.scores,
            flags=[*solution.flags, *depth_flags(scores)],
            motion=look.motion,
            signature=look.signature,
            origin=asdict(self.origin),
            timestamps_us=times,
            source_frames=plan.source_frames,
            camera_from_world=solution.camera_from_world,
            intrinsics=solution.intrinsics,
            reference_camera_from_world=reference.camera_from_world if reference else None,
            reference_intrinsics=reference.intrinsics if reference else None,
            provenance=json.dumps(self.provenance | attempt),
            video=video,
            depth=_join_maps([piece.depth for piece in pieces], settings),
            confidence=_join_maps([piece.confidence for piece in pieces], settings),
        )
        packed = row.to_batches()[0].serialize()  # Ray would take a table apart column by column.
        if settings.captioner == "none":
            return packed, None
        with stage("sample"):
            return packed, clip_video.decode_frames(video, sample_frames(len(plan)))


def provenance(settings: Settings) -> dict[str, Any]:
    """Shards get published: a local model's name goes into them, its user's folders do not."""
    made_by = fixed_settings(settings) | {"captioner": public_name(settings.captioner)}
    paths = [name for name, value in made_by.items() if str(value).startswith("/")]
    return {"c2v": version("c2v")} | made_by | {n: made_by[n].rpartition("/")[2] for n in paths}


def _join_maps(blobs: list[bytes], settings: Settings) -> bytes:
    if settings.depth_codec == "fdc":
        return fdcomp.concatenate(blobs)
    file = io.BytesIO()
    with stage("encode depth"), fdcomp.Writer(file, "trvl") as writer:
        for blob in blobs:
            # TRVL holds float16, where anything greater would become infinite.
            writer.extend(fdcomp.loads(blob).clip(max=np.finfo(np.float16).max))
    return file.getvalue()
