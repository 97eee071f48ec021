"""RotErr, TransErr and CamMC, as CamI2V's scripts compute them."""

import numpy as np
from jaxtyping import Float

from clipset.cameras import invert, relative_to_first, rotation_angle
from eval.pose_errors import Cameras, stands_still

LABELS = {"rot_err": "RotErr", "trans_err": "TransErr", "cam_mc": "CamMC"}
# Mean CamMC of a frame between two trials. Sound reconstructions differ by about a fifth of it.
MAX_DISAGREEMENT = 0.05
# A turn of this many radians shifts a frame of 256 pixels by under half of one.
UNSEEN_TURN = 0.002
SIGNATURE_LENGTH = 4


def normalised_path(camera_from_world: Cameras) -> Float[np.ndarray, "frame 4 4"]:
    """`first_from_camera`, with the farthest camera at distance 1 unless none of them moves."""
    path = invert(relative_to_first(camera_from_world))
    reach = np.linalg.norm(path[:, :3, 3], axis=1).max()
    path[:, :3, 3] *= 0.0 if stands_still(camera_from_world) else 1 / reach
    return path


def frame_errors(estimate: Cameras, reference: Cameras) -> dict[str, Float[np.ndarray, "frame"]]:
    ours, theirs = normalised_path(estimate), normalised_path(reference)
    return {
        "rot_err": rotation_angle((invert(ours) @ theirs)[:, :3, :3]),
        "trans_err": np.linalg.norm((ours - theirs)[:, :3, 3], axis=1),
        "cam_mc": np.linalg.norm(ours - theirs, axis=(1, 2)),
    }


def path_errors(estimate: Cameras, reference: Cameras) -> dict[str, float]:
    """Sums over the frames: radians, shares of the path's reach, and the two in one norm."""
    return {key: float(errors.sum()) for key, errors in frame_errors(estimate, reference).items()}


def paths_agree(first: Cameras, second: Cameras) -> bool:
    return bool(frame_errors(first, second)["cam_mc"].mean() <= MAX_DISAGREEMENT)


def camera_moves(camera_from_world: Cameras) -> bool:
    """Whether a true video along these cameras would change."""
    turns = rotation_angle(relative_to_first(camera_from_world)[:, :3, :3])
    return not stands_still(camera_from_world) or bool(turns.max() > UNSEEN_TURN)


def path_signature(camera_from_world: Cameras) -> list[float]:
    """A few numbers that tell paths apart. Unlike a hash, they bear a pose file's rounding."""
    entries = normalised_path(camera_from_world)[:, :3].ravel()
    phases = np.outer(np.arange(1, SIGNATURE_LENGTH + 1), np.arange(len(entries)) ** 2)
    return (np.cos(phases) @ entries).tolist()


def motionless(frame_count: int) -> Cameras:
    return np.tile(np.eye(4), (frame_count, 1, 1))
