"""What an annotation run does, and the choices that it keeps for good."""

import json
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from clipset.errors import InputError
from clipset.options import flag, require_at_least
from clipset.output import Output
from clipset.text import read_json

if TYPE_CHECKING:
    from clipset.collection import ClipSet

MIN_CHUNK_FRAMES = 8


@dataclass(frozen=True, kw_only=True)
class Placement:
    """Where the models run."""

    device: Literal["auto", "cpu", "gpu"] = "auto"
    """Where the models run. With auto, only large models named by a hub id insist on a GPU."""
    gpu_wait: float = 300
    """Seconds to wait for a cluster to bring the GPUs that a model needs."""
    gpu_gib: float | None = None
    """The memory to count on in each GPU, in GiB. By default each is asked."""
    timeout: float = 1800
    """Seconds after which one step of one clip, or one frame of a scan for cuts, counts as hung."""


@dataclass(frozen=True, kw_only=True)
class Settings(Placement):
    """How to annotate."""

    geometry: Literal["auto", "vggt", "sfm"] = "auto"
    """The back end for cameras and depth. auto is vggt where there are GPUs for it, else sfm."""
    geometry_weights: str | None = None
    """A Hugging Face id or a checkpoint's path, for vggt. By default facebook/VGGT-1B."""
    captioner: str = "auto"
    """auto, none, a Hugging Face id, a model's folder, or an OpenAI-compatible server's URL."""
    captions: str | Path | None = None
    """A JSON file of existing captions. A captioner that is named too fills in the rest."""
    poses: Literal["estimate", "reference"] = "estimate"
    """With reference, keep the pose file's cameras and make depth that agrees with them."""
    chunk_frames: int = 100
    """The most frames that a back end sees at once."""
    chunk_overlap: int | None = None
    """The fewest frames that neighbouring chunks share. By default what the back end asks for."""
    depth_codec: Literal["fdc", "trvl"] = "fdc"
    """How depth and confidence are stored."""
    depth_error: float = 0.004
    """For fdc, how far a stored pixel may be off, as a share of its value. 0 is exact."""
    max_fps: float = 30
    """Videos without poses are thinned to this rate."""
    max_size: int = 640
    """Frames are shrunk to this long side."""
    max_clip_frames: int = 300
    """Videos without poses are split into clips of at most this length."""
    refine: bool = True
    """Bundle-adjust each whole clip, and bring its depth into agreement."""
    self_check: bool = True
    """Retry, then reject, a clip whose geometry does not hold together."""
    preset: Literal["thesis"] | None = None
    """thesis: TRVL, no refinement and no self-check, with VGGT and NVILA-15B for auto."""
    limit: int | None = None
    """Annotate a fixed random sample of this many inputs, and project the cost of all."""
    retry_rejected: bool = False
    """Try the clips that an earlier run rejected again."""
    replace_changed: bool = False
    """Where a file now holds other footage, delete the clips of what it held before."""
    max_bad_geometry: float = 0.9
    """Stop early if more than this share of clips is rejected for its geometry. 1 never stops."""
    redo_damaged: bool = False
    """Read every shard in full, set damaged ones aside, and annotate the clips that they lost."""

    def __post_init__(self) -> None:
        require_at_least(self, chunk_frames=MIN_CHUNK_FRAMES, chunk_overlap=4, max_size=64)
        require_at_least(self, max_clip_frames=2, limit=1, gpu_wait=0, depth_error=0)
        if not 0 <= (share := self.max_bad_geometry) <= 1:
            raise InputError(f"--max-bad-geometry is a share, such as 0.9, not {share}")
        for name in ("max_fps", "timeout", "gpu_gib"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise InputError(f"{flag(name)} must be above 0, not {value}")
        if self.depth_error >= 0.5:
            raise InputError(f"--depth-error is a share, such as 0.004, not {self.depth_error}")
        if self.chunk_overlap is not None and 2 * self.chunk_overlap > self.chunk_frames:
            raise InputError("--chunk-overlap must be at most half of --chunk-frames")
        if self.geometry == "sfm" and self.geometry_weights:
            raise InputError("--geometry sfm has no weights; leave out --geometry-weights")
        is_trvl = self.depth_codec == "trvl" or self.preset == "thesis"
        if is_trvl and self.depth_error != Settings.depth_error:
            raise InputError("--depth-error is for fdc; trvl has no error bound")


# One output holds one kind of annotation, so these cannot change once it has a clip.
FIXED = (
    "geometry",
    "geometry_weights",
    "poses",
    "chunk_frames",
    "chunk_overlap",
    "depth_codec",
    "depth_error",
    "max_fps",
    "max_size",
    "max_clip_frames",
    "refine",
    "self_check",
)


def with_preset(settings: Settings) -> Settings:
    """The preset's values, wherever a setting was left at its default."""
    from annotate.captions import NVILA_15B

    if settings.preset is None:
        return settings
    thesis: dict[str, Any] = {
        "geometry": "vggt",
        "captioner": "auto" if settings.captions else NVILA_15B,
        "depth_codec": "trvl",
        "refine": False,
        "self_check": False,
    }
    defaults = {field.name: field.default for field in fields(Settings)}
    return replace(
        settings, **{k: v for k, v in thesis.items() if getattr(settings, k) == defaults[k]}
    )


def fixed_settings(settings: Settings) -> dict[str, Any]:
    return {name: value for name, value in asdict(settings).items() if name in FIXED}


def read_settings(clips: "ClipSet", asked: Settings) -> dict[str, Any]:
    """The settings that made these clips. Until it holds one, an output is bound to none."""
    if not len(clips):
        return {}
    output = clips.output
    try:
        saved = read_json(output.settings)
    except FileNotFoundError:
        return _recorded_in(clips[-1].provenance, asked)
    is_ours = isinstance(saved, dict) and saved.get("geometry") in ("vggt", "sfm")
    if not (is_ours and isinstance(saved.get("captioner"), str) and "geometry_weights" in saved):
        raise InputError(f"{output.settings}: not the settings that c2v annotate wrote; restore it")
    return saved


def _recorded_in(provenance: dict[str, Any], asked: Settings) -> dict[str, Any]:
    """Every row has them too, but for the folders of local models."""
    names = (*FIXED, "captioner")
    if not provenance.keys() >= set(names):  # c2v annotate did not make it.
        return {}
    saved = {name: provenance[name] for name in names}
    if asked.geometry_weights and Path(asked.geometry_weights).name == saved["geometry_weights"]:
        saved["geometry_weights"] = str(Path(asked.geometry_weights).expanduser().resolve())
    if saved["geometry_weights"] and asked.chunk_frames > saved["chunk_frames"]:
        del saved["chunk_frames"]  # A network's chunks are shortened where it needs that.
    return saved


def save_settings(output: Output, saved: dict[str, Any]) -> None:
    output.write(output.settings, json.dumps(saved, indent=2) + "\n")


def refuse_mixing(saved: dict[str, Any], settings: Settings, output: Output) -> None:
    changed = [
        f"{flag(name)} {saved[name]!r}, not {value!r}"
        for name, value in fixed_settings(settings).items()
        if saved.get(name, value) != value
    ]
    if changed:
        raise InputError(
            f"{output.root} was annotated with {'; '.join(changed)}. "
            "Resume with the same settings, or use another output"
        )
