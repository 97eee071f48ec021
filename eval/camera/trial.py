"""What the attempts to recover a video's cameras give."""

from dataclasses import dataclass

from eval.pose_errors import Cameras


@dataclass(frozen=True)
class Trial:
    camera_from_world: Cameras | None = None
    """None unless every frame has a camera."""
    registered: int = 0
    """How many frames have one."""
    problem: str = ""
    """Why there are no cameras, or why they are in doubt. The reference takes no part in this."""


@dataclass(frozen=True)
class Estimate:
    trials: list[Trial]
    focal_px: float | None = None
    is_frozen: bool = False
    """Whether every frame shows the same picture, which makes the camera motionless."""

    def paths(self) -> list[Cameras]:
        """The cameras of each trial that registered every frame."""
        paths = (trial.camera_from_world for trial in self.trials)
        return [path for path in paths if path is not None]
