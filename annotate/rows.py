"""Compressing a clip's frames and depth chunk by chunk, and joining the pieces into its row."""

import io
import json
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from itertools import compress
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
from annotate.saved_settings import fixed_settings
from annotate.settings import Settings
from clipset.curation.description import describe
from clipset.curation.frames import FrameMeasures, measure_frames
from clipset.formats.pose_file import Trajectory
from clipset.masks import Masks
from clipset.store.own_layers import IN_METRES, CodedMasks, encode_masks, mask_results
from clipset.store.schema import make_row
from clipset.video import clip_video

# Without depth a row has maps of zeros, so that every reader opens it, at this share of its size.
_NO_DEPTH_SHRINK = 8


@dataclass(frozen=True)
class PackedRow:
    content: pa.Buffer
    """The row as Arrow's bytes. Ray would take a table apart column by column."""
    masks: dict[str, Any] | None
    """Its results in the layer of masks."""


@dataclass(frozen=True)
class EncodedPiece:
    size: tuple[int, int]
    video: bytes
    depth: bytes
    confidence: bytes
    measures: FrameMeasures
    masks: CodedMasks | None


@dataclass(frozen=True)
class RowAssembler:
    """The `Assembler` of an annotation run."""

    settings: Settings
    source: dict[str, str | None]
    origin: Origin
    provenance: dict[str, Any]

    def pack(
        self,
        frames: Frames,
        depth: DepthMaps | None,
        confidence: DepthMaps | None,
        masks: Masks | None = None,
    ) -> EncodedPiece:
        if depth is None or confidence is None:
            grid = frames[:, ::_NO_DEPTH_SHRINK, ::_NO_DEPTH_SHRINK]
            depth = confidence = np.zeros(grid.shape[:3], np.float32)
        with stage("encode video"):
            video = clip_video.encode_piece(frames)
        # TRVL runs through a whole clip, so its pieces travel exact and `join` codes them.
        error = self.settings.depth_error if self.settings.depth_codec == "fdc" else None
        with stage("encode depth"):
            blobs = [fdcomp.dumps(each, max_rel_error=error) for each in (depth, confidence)]
            coded = None if masks is None else encode_masks(masks)
        size = frames.shape[1], frames.shape[2]
        return EncodedPiece(size, video, blobs[0], blobs[1], measure_frames(frames, depth), coded)

    def join(
        self,
        plan: ClipPlan,
        solution: Solution,
        pieces: list[EncodedPiece],
        scores: dict[str, float],
        attempt: dict[str, int],
    ) -> tuple[PackedRow, Frames | None]:
        """A row without its caption, and the frames for any captioner."""
        settings, reference, times = self.settings, plan.reference, plan.timestamps_us
        measures = np.concatenate([piece.measures for piece in pieces])
        has_depth = settings.depth != "none"
        if not has_depth:
            measures["median_depth"] = scores.get("median_depth") or _sparse_depth(solution)
        coded = [piece.masks for piece in pieces if piece.masks]
        masks = mask_results(coded) if len(coded) == len(pieces) else None
        known = {"moving_share": masks["moving_share"]} if masks else {}
        if plan.unposed_frames:
            known["unposed_frames"] = plan.unposed_frames
        if plan.recording and not plan.recording.sensor.is_in_metres:
            scores_of_cameras = {k: v for k, v in solution.scores.items() if k not in IN_METRES}
            solution = replace(solution, scores=scores_of_cameras)
        if reference and solution.scale_source == "reference":
            known |= IN_METRES if reference.is_in_metres or settings.poses_in_metres else {}
        look = describe(measures, solution.camera_from_world, solution.intrinsics, times)
        video = clip_video.join_pieces((piece.video for piece in pieces), times)
        flags = [
            *solution.flags,
            *plan.flags,
            *(depth_flags(scores) if has_depth else ["no_depth"]),
        ]
        # Poses that came without a calibration are stored with the one that was found.
        stated = reference if isinstance(reference, Trajectory) else solution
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
            scores=solution.scores | scores | look.scores | known,
            flags=list(dict.fromkeys(flags)),
            motion=look.motion,
            signature=look.signature,
            origin=asdict(self.origin),
            timestamps_us=times,
            source_frames=plan.source_frames,
            camera_from_world=solution.camera_from_world,
            intrinsics=solution.intrinsics,
            reference_camera_from_world=reference.camera_from_world if reference else None,
            reference_intrinsics=stated.intrinsics if reference else None,
            provenance=json.dumps(self.provenance | attempt),
            video=video,
            depth=_join_maps([piece.depth for piece in pieces], settings),
            confidence=_join_maps([piece.confidence for piece in pieces], settings),
        )
        packed = PackedRow(row.to_batches()[0].serialize(), masks)
        if settings.captioner == "none":
            return packed, None
        with stage("sample"):
            return packed, clip_video.decode_frames(video, sample_frames(len(plan)))


def provenance(settings: Settings) -> dict[str, Any]:
    """Shards get published: a local model's name goes into them, its user's folders do not."""
    made_by = fixed_settings(settings) | {"captioner": public_name(settings.captioner)}
    paths = [name for name, value in made_by.items() if str(value).startswith("/")]
    return {"c2v": version("c2v")} | made_by | {n: made_by[n].rpartition("/")[2] for n in paths}


def _sparse_depth(solution: Solution) -> float:
    """The median depth of the tracked points, by which a camera's moves are sized."""
    moving = compress(solution.anchors or [], solution.chunk_has_parallax)
    depths = np.concatenate([[], *(anchors.depth for anchors in moving)])
    return float(np.median(depths)) if len(depths) else 0.0


def _join_maps(blobs: list[bytes], settings: Settings) -> bytes:
    if settings.depth_codec == "fdc":
        return fdcomp.concatenate(blobs)
    file = io.BytesIO()
    with stage("encode depth"), fdcomp.Writer(file, "trvl") as writer:
        for blob in blobs:
            # TRVL holds float16, where anything greater would become infinite.
            writer.extend(fdcomp.loads(blob).clip(max=np.finfo(np.float16).max))
    return file.getvalue()
