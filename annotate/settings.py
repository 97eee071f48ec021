"""What an annotation run does, and the choices that it keeps for good."""

import json
import shlex
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from annotate.geometry.backends import BACKENDS, find_backend
from annotate.plugins import is_plugin
from clipset.errors import InputError
from clipset.formats.calibration_file import camera_line, given_camera
from clipset.store.folder import DatasetFolder
from clipset.support.options import flag, require_at_least
from clipset.support.terminal import printable
from clipset.support.text import read_json

if TYPE_CHECKING:
    from clipset.store.collection import ClipSet

MIN_CHUNK_FRAMES = 8
MIN_FOV = 2


@dataclass(frozen=True, kw_only=True)
class Placement:
    """Says where the models run, and how long a step may take.

    Example:
        >>> annotate.Placement(device="cpu", timeout=600)
    """

    device: Literal["auto", "cpu", "gpu"] = "auto"
    """Where the models run. With auto, only large models named by a hub id insist on a GPU."""
    gpu_wait: float = 300
    """Seconds to wait for a cluster's GPUs: for a model that needs them, or for auto to choose."""
    gpu_gib: float | None = None
    """The memory to count on in each GPU, in GiB. By default each is asked."""
    timeout: float = 1800
    """Seconds after which one step of one clip, or one frame of a scan for cuts, counts as hung."""


@dataclass(frozen=True, kw_only=True)
class Settings(Placement):
    """Says how to annotate. Each field is the option of `c2v annotate` that has its name.

    Example:
        >>> annotate.Settings(geometry="sfm", captioner="none", max_size=480)
    """

    geometry: str = "auto"
    """What finds cameras and depth: vggt, sfm, or MODULE:NAME for a network of your own. auto is
    vggt where there are GPUs for it, else sfm."""
    geometry_weights: str | None = None
    """A Hugging Face id or a checkpoint's path, for a network. vggt's is facebook/VGGT-1B."""
    captioner: str = "auto"
    """auto, none, a Hugging Face id, a model's folder, or an OpenAI-compatible server's URL."""
    captions: str | Path | None = None
    """A JSON file of existing captions. A captioner that is named too fills in the rest."""
    poses: Literal["estimate", "reference"] = "estimate"
    """With reference, keep the pose file's cameras and make depth that agrees with them."""
    poses_in_metres: bool = False
    """The input's pose files are in metres. RealEstate10K's own are not. The dataset
    remembers it for this input."""
    intrinsics: str | Path | None = None
    """A file with the camera's calibration, for all inputs: a 3x3 matrix, fx fy cx cy, JSON, or
    that of COLMAP, OpenCV or ROS. Its lens distortion is removed."""
    fov: float | None = None
    """The view from left to right in degrees, for the inputs that have no calibration."""
    depth: Literal["auto", "estimate", "sensor", "none"] = "auto"
    """auto stores a sensor's depth where an input's layout has it, and estimates the rest. With
    none, store cameras alone."""
    metric_model: str | None = None
    """A metric depth model's Hugging Face id or folder, which finds each clip's metres_per_unit."""
    mask_model: str = "auto"
    """A SAM 2 model's id or folder, which completes the masks of moving things, or none. auto is
    facebook/sam2.1-hiera-tiny where there is a GPU."""
    chunk_frames: int = 100
    """The most frames that a back end sees at once."""
    chunk_overlap: int | None = None
    """The fewest frames that neighbouring chunks share. By default what the back end asks for."""
    keyframes: Literal["auto", "all"] = "auto"
    """Which frames a network sees: keyframes that the tracks choose, or all. --no-refine means
    all."""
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
    """thesis: all frames, TRVL, no refinement or self-check, and VGGT and NVILA-15B for auto."""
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
        if self.replace_changed and self.limit:
            raise InputError("--replace-changed must see all of INPUT; leave out --limit")
        if self.depth == "none" and (self.metric_model or self.mask_model not in ("auto", "none")):
            raise InputError("--metric-model and --mask-model need depth; leave out --depth none")
        if self.depth_error >= 0.5:
            raise InputError(f"--depth-error is a share, such as 0.004, not {self.depth_error}")
        if self.chunk_overlap is not None and 2 * self.chunk_overlap > self.chunk_frames:
            raise InputError("--chunk-overlap must be at most half of --chunk-frames")
        if self.geometry != "auto" and not is_plugin(self.geometry):
            find_backend(self.geometry, bool(self.geometry_weights))
        is_trvl = self.depth_codec == "trvl" or self.preset == "thesis"
        if is_trvl and self.depth_error != Settings.depth_error:
            raise InputError("--depth-error is for fdc; trvl has no error bound")
        if self.fov is not None and not MIN_FOV <= self.fov < 180:
            raise InputError(f"--fov is in degrees, from {MIN_FOV} to below 180, not {self.fov}")
        if self.fov and self.intrinsics:
            raise InputError("--fov and --intrinsics both state the focal length; leave one out")
        if self.intrinsics:  # Workers may not see the file, and a dataset must keep its numbers.
            object.__setattr__(self, "intrinsics", camera_line(given_camera(self.intrinsics)))

    @property
    def picks_keyframes(self) -> bool:
        """Whether a network sees keyframes alone. Only refinement places the frames between."""
        return self.keyframes == "auto" and self.refine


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


def with_preset(settings: Settings) -> Settings:
    """The preset's values, wherever a setting was left at its default."""
    from annotate.captions import NVILA_15B

    if settings.preset is None:
        return settings
    thesis: dict[str, Any] = {
        "geometry": "vggt",
        "captioner": "auto" if settings.captions else NVILA_15B,
        "keyframes": "all",
        "depth": "estimate",
        "mask_model": "none",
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
