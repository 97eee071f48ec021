"""The choices that a dataset keeps for good, and a run that would go against them."""

import json
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from annotate.geometry.backends import BACKENDS, find_backend
from annotate.plugins import is_plugin
from annotate.settings import Settings
from clipset.errors import InputError
from clipset.store.folder import DatasetFolder
from clipset.support.options import flag
from clipset.support.terminal import printable
from clipset.support.text import read_json

if TYPE_CHECKING:
    from clipset.store.collection import ClipSet


# One dataset holds one kind of annotation, so these cannot change once it has a clip.
FIXED = (
    "geometry",
    "geometry_weights",
    "poses",
    "intrinsics",
    "fov",
    "depth",
    "chunk_frames",
    "chunk_overlap",
    "keyframes",
    "depth_codec",
    "depth_error",
    "max_fps",
    "max_size",
    "max_clip_frames",
    "refine",
    "self_check",
)
# A dataset that does not record one of these was made with this value.
_UNLESS_RECORDED = {"keyframes": "all", "depth": "estimate", "intrinsics": None, "fov": None}


def fixed_settings(settings: Settings) -> dict[str, Any]:
    return {name: value for name, value in asdict(settings).items() if name in FIXED}


def read_settings(clips: "ClipSet", asked: Settings) -> dict[str, Any]:
    """The settings that made these clips. Until it holds one, a dataset is bound to none."""
    if not len(clips):
        return {}
    dataset = clips.dataset
    try:
        saved = read_json(dataset.settings)
    except FileNotFoundError:
        return _recorded_in(_UNLESS_RECORDED | clips[-1].provenance, asked)
    is_ours = isinstance(saved, dict) and _names_a_backend(saved.get("geometry"))
    if not (is_ours and isinstance(saved.get("captioner"), str) and "geometry_weights" in saved):
        raise InputError(
            f"{dataset.settings}: not the settings that c2v annotate wrote; restore it"
        )
    return _UNLESS_RECORDED | saved


def _names_a_backend(name: object) -> bool:
    return isinstance(name, str) and (name in BACKENDS or is_plugin(name))


def _recorded_in(provenance: dict[str, Any], asked: Settings) -> dict[str, Any]:
    """Every row has them too, but for the folders of local models."""
    names = (*FIXED, "captioner")
    if not (provenance.keys() >= set(names) and _names_a_backend(provenance["geometry"])):
        return {}  # c2v annotate did not make it.
    saved = {name: provenance[name] for name in names}
    weights = Path(asked.geometry_weights or "").expanduser()
    if weights.name == saved["geometry_weights"] and weights.exists():
        saved["geometry_weights"] = str(weights.resolve())
    may_be_network = is_plugin(saved["geometry"]) or find_backend(saved["geometry"]).load
    if may_be_network and asked.chunk_frames > saved["chunk_frames"]:
        del saved["chunk_frames"]  # A network's chunks are shortened where it needs that.
    return saved


def save_settings(dataset: DatasetFolder, saved: dict[str, Any]) -> None:
    dataset.write(dataset.settings, json.dumps(saved, indent=2) + "\n")


def refuse_unnamed_plugin(
    saved: dict[str, Any], settings: Settings, dataset: DatasetFolder
) -> None:
    """A dataset may come from anyone, so only its user says what code and weights are loaded."""
    lacks_weights = saved["geometry_weights"] and not settings.geometry_weights
    if is_plugin(saved["geometry"]) and (settings.geometry == "auto" or lacks_weights):
        names = [name for name in ("geometry", "geometry_weights") if saved[name]]
        typed = " ".join(f"{flag(name)} {shlex.quote(str(saved[name]))}" for name in names)
        raise InputError(
            f"{dataset.root} was annotated by a back end that is not part of c2v, which is loaded "
            f"only if you name it. If you trust it, resume with {printable(typed)}"
        )


def refuse_mixing(saved: dict[str, Any], settings: Settings, dataset: DatasetFolder) -> None:
    changed = [
        f"{flag(name)} {saved[name]!r}, not {value!r}"
        for name, value in fixed_settings(settings).items()
        if saved.get(name, value) != value
    ]
    if changed:
        raise InputError(
            f"{dataset.root} was annotated with {'; '.join(changed)}. "
            "Resume with the same settings, or use another dataset"
        )
