"""Train and test parts that share neither a source video nor footage."""

from collections.abc import Hashable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Float

from clipset.curation.duplicates import Pairs, Rows, connect
from clipset.store.stretches import video_digest
from clipset.support.names import CHUNK_SUFFIX, seeded_hash, video_name

Mask = Bool[np.ndarray, "clip"]


def split(table: pa.Table, duplicates: Pairs, test_share: float, seed: int) -> tuple[Mask, Mask]:
    """Which clips are for training, and which for testing.

    A clip from a train folder that shares a video with one from a test folder is in neither.
    """
    groups = connect(np.vstack([duplicates, same_video(table)]), len(table))
    is_drawn = group_draws(table, groups, seed) < test_share
    given_train, given_test = given_parts(table)
    near_train, near_test = (np.isin(groups, groups[given]) for given in (given_train, given_test))
    is_test = near_test | (is_drawn & ~near_train)
    return ~is_test, is_test & ~given_train


def given_parts(table: pa.Table) -> tuple[Mask, Mask]:
    """The clips from a train folder, and those from a test or validation folder."""
    folders = table["split"].fill_null("").to_numpy()
    return folders == "train", (folders != "train") & (folders != "")


def same_video(table: pa.Table) -> Pairs:
    """Enough pairs to connect the clips of each source video, in a table of one dataset.

    A video is known by its link and its bytes, and by its path only where no digest tells.
    """
    files: list[str | None] = list(_files(table))
    pairs = [equal_keys(linked_videos(table))]
    if "origin" in table.column_names:
        digests = pc.struct_field(table["origin"], "digest").to_pylist()
        pairs.append(equal_keys(list(map(video_digest, digests))))
        # In a posed row of 0.2.0, one digest covers the video and the pose file together.
        is_posed = zip(_is_posed(table), digests, files, strict=True)
        untold = {file for posed, digest, file in is_posed if posed and "-" not in digest}
        files = [file if file in untold else None for file in files]
    return np.vstack([*pairs, equal_keys(files)])


def group_draws(table: pa.Table, groups: Rows, seed: int) -> Float[np.ndarray, "clip"]:
    """A number from 0 to 1 that a group's clips share.

    It depends on nothing but a video's name, so it stays as clips are added or filtered.
    """
    videos = [link or file for link, file in zip(linked_videos(table), _files(table), strict=True)]
    namesakes: dict[int, str] = {}
    for group, video in zip(groups.tolist(), videos, strict=True):
        namesakes[group] = min(video, namesakes.get(group, video))
    draws = {group: seeded_hash(seed, video) / 2**64 for group, video in namesakes.items()}
    return np.array([draws[group] for group in groups.tolist()])


def linked_videos(table: pa.Table) -> list[str | None]:
    """For each clip, the name of the uncut video that its pose file links to."""
    links = table["source_url"].to_pylist()
    names = {link: video_name(link or "") for link in set(links)}
    return [names[link] for link in links]


def equal_keys(keys: Sequence[Hashable]) -> Pairs:
    """Each row with the last that has its key. An empty key equals no other."""
    last = {key: row for row, key in enumerate(keys)}
    partners = [last[key] if key else row for row, key in enumerate(keys)]
    return np.column_stack([np.arange(len(keys)), np.array(partners, int)])


def _files(table: pa.Table) -> list[str]:
    # A pixelSplat chunk is one file of many unrelated clips.
    rows = zip(table["id"].to_pylist(), table["source"].to_pylist(), strict=True)
    return [clip_id if file.lower().endswith(CHUNK_SUFFIX) else file for clip_id, file in rows]


def _is_posed(table: pa.Table) -> Mask:
    kinds = [table[name].to_numpy() == "reference" for name in ("scale_source", "depth_cameras")]
    return np.any([*kinds, table["source_url"].is_valid().to_numpy()], axis=0)
