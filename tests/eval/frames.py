"""Videos as folders of frames, which no codec alters."""

import cv2


def write_frames(folder, frames):
    """Numbered without leading zeros, so that alphabetical order would be wrong."""
    folder.mkdir(parents=True)
    for index, frame in enumerate(frames):
        cv2.imwrite(str(folder / f"frame_{index}.png"), frame[..., ::-1])
