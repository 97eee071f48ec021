"""What an annotation run does."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal

from annotate.geometry.backends import find_backend
from annotate.plugins import is_plugin
from clipset.errors import InputError
from clipset.formats.calibration_file import camera_line, given_camera
from clipset.support.options import flag, require_at_least

MIN_CHUNK_FRAMES = 8
MIN_FOV = 2


@dataclass(frozen=True, kw_only=True)
class Placement:
    """Says where the models run, and how long a step may take.

    Example:
        >>> annotate.Placement(device="cpu", timeout=600)
    """

    device: Literal["auto", "cpu", "gpu"] = "auto"
    """Where the models run. With auto, large hub models need a GPU, and others may use the CPU."""
    gpu_wait: float = 300
    """Seconds to wait for a cluster's GPUs: for a model that needs them, or for auto to choose."""
    gpu_gib: float | None = None
    """The memory to count on in each GPU, in GiB. By default each GPU reports it."""
    timeout: float = 1800
    """Seconds after which one step of one clip, or one frame of a scan for cuts, counts as hung."""


@dataclass(frozen=True, kw_only=True)
class Settings(Placement):
    """Says how to annotate, with a field for each option of the command.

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
    """Existing captions, as JSON or a table. A captioner that is named too fills in the rest."""
    poses: Literal["estimate", "reference"] = "estimate"
    """With reference, keep the pose file's cameras and make depth that agrees with them."""
    poses_in_metres: bool = False
    """The input's pose files are in metres. RealEstate10K's own are not. The dataset
    remembers it for this input."""
    intrinsics: str | Path | None = None
    """The camera's calibration, for all inputs: "fx fy cx cy", or a file with those, a 3x3 matrix,
    or a camera of COLMAP, OpenCV or ROS. Its lens distortion is removed."""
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
    """The fewest frames that neighbouring chunks share. By default the back end chooses."""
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
    """thesis is the published pipeline: VGGT on all frames, NVILA-15B, TRVL, and no refinement or
    self-check. Other models may be named beside it."""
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
