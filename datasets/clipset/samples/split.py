"""Evaluation splits: which clips, and which frames of each."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np

from clipset.errors import InputError
from clipset.samples.context import choose_window
from clipset.samples.selection import Clips, as_clip_set, is_for_testing
from clipset.samples.windows import EVALUATION, Sampling, Window
from clipset.store.collection import ClipSet
from clipset.store.lookup import clips_named
from clipset.store.storage import Location, locate, write_whole
from clipset.support.names import as_id, listed_id, seeded_hash
from clipset.support.text import numbered_lines, read_json, read_text

PUBLISHED_SPLIT_CLIPS = 2000
_FORM = '{"clips": {"ID": {"target": [0, 8, 16], "context": [40]}}}'


@dataclass(frozen=True)
class Split:
    windows: dict[str, Window]
    """By clip id."""
    missing: dict[str, str] = field(default_factory=dict)
    """The ids that were asked for and could not be used, each with the reason."""

    def save(self, path: str | Location) -> None:
        """Write it as JSON. Results may rest on an existing split, so a different one is kept."""
        path = locate(path)
        if path.exists():
            if Split.load(path) != self:
                raise InputError(f"{path}: holds another split; remove it or choose another name")
            return
        clips = {
            clip_id: {"target": list(window.target), "context": window.context}
            for clip_id, window in self.windows.items()
        }
        content = json.dumps({"clips": clips, "missing": self.missing}).encode() + b"\n"
        write_whole(path, content)  # Every rank of a run may save it at once.

    @staticmethod
    def load(path: str | Location) -> "Split":
        saved = read_json(path)
        try:
            windows = {as_id(key): _window(key, each) for key, each in saved["clips"].items()}
            return Split(windows, dict(saved.get("missing", {})))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            cause = error if isinstance(error, ValueError) else f"expected {_FORM}"
            raise InputError(f"{path}: not a saved evaluation split ({cause})") from None

    def check(self, clips: ClipSet) -> None:
        """Refuse clips that lack any of its frames: scores on part of a split would mislead."""
        needs = {
            key: max(each.target[-1], *each.context, 0) + 1 for key, each in self.windows.items()
        }
        _refuse(clips, _unusable(clips, needs), "make the split anew")


def make_split(
    clips: Clips,
    sampling: Sampling = EVALUATION,
    *,
    count: int = PUBLISHED_SPLIT_CLIPS,
    seed: int = 0,
    ids: Iterable[str] | None = None,
    allow_missing: bool = False,
    among: Iterable[str] | None = None,
) -> Split:
    """Choose one window in each of up to `count` held-out clips, or else in each of `ids`.

    A video's name among `ids` means all its clips. `among` stands in for the held-out clips' ids.
    Clips that fit the whole stride come first. A window depends on the seed, its clip's id and
    length, and `sampling`; all strategies but "anywhere" get the same targets.
    """
    clips = as_clip_set(clips)
    lengths = _lengths(clips)
    if ids is None:
        if count < 1:
            raise InputError(f"a split needs at least one clip, not {count}")
        held_out = list(compress(clips.ids, is_for_testing(clips)) if among is None else among)
        if clips.subset and not held_out:
            raise InputError(
                f"{clips.dataset.root}: subset {clips.subset} holds no test clips; "
                "name one that does, or make it with a larger --test-share"
            )
        chosen, missing = [key for key in held_out if lengths[key] >= sampling.min_frames], {}
        chosen.sort(
            key=lambda key: (-sampling.longest_stride(lengths[key]), seeded_hash(seed, key))
        )
        chosen = chosen[:count]
    else:
        needs = dict.fromkeys(_meant_ids(clips, ids), sampling.min_frames)
        missing = _unusable(clips, needs)
        if not allow_missing:
            _refuse(clips, missing, "--allow-missing (allow_missing=True) leaves them out")
        chosen = [key for key in needs if key not in missing]
    if not chosen:
        raise InputError(
            f"{clips.dataset.root}: no clip to evaluate on has the {sampling.min_frames} frames "
            f"that a target of {sampling.frames} and its context need"
        )
    windows = {
        key: choose_window(clips[key], sampling, np.random.default_rng([seeded_hash(seed, key), 1]))
        for key in chosen
    }
    return Split(windows, missing)


def read_ids(path: str | Location, as_typed: bool = False) -> list[str]:
    """Read a text file with a clip's id on each line. `as_typed` keeps suffixes such as .mp4."""
    lines = numbered_lines(read_text(path))
    if not lines:
        raise InputError(f"{path}: lists no clip ids")
    entries = [line.strip('"') for _, line in lines]  # A spreadsheet may quote them.
    return entries if as_typed else list(map(listed_id, entries))


def read_split_or_ids(path: str | Location, as_typed: bool = False) -> Split | list[str]:
    """What a user's `--split` or `--exclude` file holds."""
    return Split.load(path) if locate(path).suffix.lower() == ".json" else read_ids(path, as_typed)


def _meant_ids(clips: ClipSet, names: Iterable[str]) -> list[str]:
    """A clip's id means that clip alone. A name that means nothing stays, to be reported."""
    meanings = clips_named(clips, names).items()
    return [key for name, ids in meanings for key in (ids if ids and name not in clips else [name])]


def _window(clip_id: str, saved: dict[str, list[Any]]) -> Window:
    numbers = [*saved["target"], *saved["context"]]
    if not all(type(each) in (int, float) and each >= 0 and each % 1 == 0 for each in numbers):
        raise ValueError(f"{clip_id}: frames are whole numbers from 0")
    target, context = (list(map(int, saved[part])) for part in ("target", "context"))
    frames = range(target[0], target[-1] + 1, target[1] - target[0] if target[1:] else 1)
    if len(frames) != len(target) or list(frames) != target:
        raise ValueError(f"{clip_id}: target frames rise in even steps")
    return Window(frames, tuple(context))


def _lengths(clips: ClipSet) -> dict[str, int]:
    return dict(zip(clips.ids, clips.table["frame_count"].to_pylist(), strict=True))


def _unusable(clips: ClipSet, needed_frames: dict[str, int]) -> dict[str, str]:
    lengths, reasons = _lengths(clips), {}
    for clip_id, needed in needed_frames.items():
        if clip_id not in lengths:
            reasons[clip_id] = "rejected" if listed_id(clip_id) in clips.rejected else "absent"
        elif lengths[clip_id] < needed:
            reasons[clip_id] = f"{lengths[clip_id]} frames of {needed}"
    return reasons


def _refuse(clips: ClipSet, reasons: dict[str, str], remedy: str) -> None:
    if reasons:
        names = ", ".join(f"{clip_id} ({reason})" for clip_id, reason in reasons.items())
        raise InputError(f"{clips.dataset.root}: lacks {len(reasons)} clips; {remedy}: {names}")
