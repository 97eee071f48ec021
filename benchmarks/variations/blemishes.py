"""Variations that spoil or cover pixels, and leave the cameras as they are."""

from dataclasses import replace

import cv2
import numpy as np

from benchmarks.variations.footage import Footage, Scene
from clipset.room.furniture import Decor


def blur(rng: np.random.Generator, scene: Scene) -> Footage:
    """A shake that differs from frame to frame, a soft lens, and noise."""
    footage = scene.film(rng)
    longest, softness, noise = rng.uniform((3, 0.3, 0), (11, 1.2, 5))
    frames = []
    for frame in footage.frames:
        streak, angle = np.zeros((15, 15), np.float32), rng.uniform(0, np.pi)
        x, y = np.round(rng.uniform(0, longest / 2) * np.array([np.cos(angle), np.sin(angle)]))
        cv2.line(streak, (7 - int(x), 7 - int(y)), (7 + int(x), 7 + int(y)), (1.0,))
        streak += streak[::-1, ::-1].copy()  # A lopsided streak would shift the picture.
        soft = cv2.GaussianBlur(cv2.filter2D(frame, -1, streak / streak.sum()), (0, 0), softness)
        grain = noise * rng.standard_normal((*frame.shape[:2], 1), np.float32)
        frames.append((soft + grain).round().clip(0, 255).astype(np.uint8))
    return replace(footage, frames=np.stack(frames))


def flash(rng: np.random.Generator, scene: Scene) -> Footage:
    """One frame is overexposed, white or black."""
    footage = scene.film(rng)
    gain, offset = [(2, 40), (3, 150), (0, 255), (0, 0)][rng.integers(4)]
    frames, index = footage.frames.copy(), rng.integers(1, len(footage.frames) - 1)
    frames[index] = cv2.convertScaleAbs(frames[index], alpha=gain, beta=offset)
    return replace(footage, frames=frames)


def overlay(rng: np.random.Generator, scene: Scene) -> Footage:
    """A logo and subtitles, and in some a running ticker or black bars."""
    footage = scene.film(rng)
    frames, (width, height) = footage.frames.copy(), footage.size.astype(int)
    pasted = np.zeros(frames.shape[:3], bool)
    side = int(rng.uniform(0.15, 0.3) * min(width, height))
    left, logo = rng.choice([8, width - side - 8]), Decor(rng).textile(0.1)(rng, side, side)
    frames[:, 8 : 8 + side, left : left + side] = logo
    pasted[:, 8 : 8 + side, left : left + side] = True
    band, extra = height // 9, rng.choice(["none", "ticker", "bars"])
    lines, news = [_words(rng, width // 22) for _ in range(2)], _words(rng, 80)
    for index, frame in enumerate(frames):
        _write(frame, lines[2 * index // len(frames)], width // 8, height - band - 12)
        if extra != "none":
            frame[-band:], pasted[index, -band:] = (150, 20, 20) if extra == "ticker" else 0, True
        if extra == "ticker":
            _write(frame, news, -6 * index, height - band // 4)
        if extra == "bars":
            frame[:band], pasted[index, :band] = 0, True
    return replace(footage, frames=frames, pasted=pasted)


def pasted(rng: np.random.Generator, scene: Scene) -> Footage:
    """A patterned cut-out of up to two fifths of the picture crosses it, or bobs in one place."""
    footage = scene.film(rng)
    frames, size = footage.frames.copy(), footage.size
    width, height = (size * np.sqrt(rng.uniform(0.1, 0.5)) * (0.8, 1.25)).astype(int).tolist()
    sprite = np.dstack(
        [Decor(rng).textile(0.12)(rng, height, width), np.zeros((height, width), "u1")]
    )
    middle = width // 2, height // 2
    sprite[..., 3] = cv2.ellipse(sprite[..., 3].copy(), middle, middle, 0, 0, 360, (255,), -1)
    progress = np.linspace(-0.5, 0.5, len(frames))[:, None]
    travel = rng.choice([-1, 0, 1]) * rng.uniform((0.3, -0.15), (0.8, 0.15))
    bobbing = 0.02 * np.sin(progress * rng.uniform(6, 14, 2) + rng.uniform(0, 2 * np.pi, 2))
    places = size * (rng.uniform(0.4, 0.6, 2) + progress * travel + bobbing)
    turn, growth = rng.uniform((-15, -0.3), (15, 0.3))
    covered = np.zeros(frames.shape[:3], bool)
    for frame, mask, place, (when,) in zip(frames, covered, places, progress, strict=True):
        frame_from_sprite = cv2.getRotationMatrix2D(middle, turn * when, 1 + growth * when)
        frame_from_sprite[:, 2] += place - middle
        layer = cv2.warpAffine(sprite, frame_from_sprite, frame.shape[1::-1])
        opacity = layer[..., 3:] / np.float32(255)
        frame[:] = (opacity * layer[..., :3] + (1 - opacity) * frame).round()
        mask[:] = opacity[..., 0] > 0.5
    return replace(footage, frames=frames, pasted=covered)


def _words(rng: np.random.Generator, length: int) -> str:
    return "".join(rng.choice(list("abcdefghiklmnoprstuw    "), length))


def _write(frame: np.ndarray, text: str, left: int, baseline: int) -> None:
    for ink, shift in (((0, 0, 0), 1), ((255, 255, 255), 0)):
        at = int(left + shift), int(baseline + shift)
        cv2.putText(frame, text, at, cv2.FONT_HERSHEY_SIMPLEX, 0.65, ink, 2, cv2.LINE_AA)
