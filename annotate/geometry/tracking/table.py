"""Feature tracks, as a table of observations."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse

from clipset.support.image_ops import Grey

Pixels = Float[np.ndarray, "point 2"]
Rows = Int[np.ndarray, "row"]
PerObservation = Float[np.ndarray, "observation"]

HELD_OUT_ONE_IN = 6
_COLUMNS = ("frame", "track", "pixels", "velocity", "weight")
REGIONS_ACROSS = 8


@dataclass(frozen=True)
class Tracks:
    """One row for each time a track was seen, sorted by frame. Tracks are numbered by birth."""

    frame: Int[np.ndarray, "observation"]
    track: Int[np.ndarray, "observation"]
    pixels: Float[np.ndarray, "observation 2"]
    """In the image that was tracked, whose first pixel has its centre at (0.5, 0.5)."""
    velocity: Float[np.ndarray, "observation 2"]
    """In pixels a frame."""
    weight: Float[np.ndarray, "observation"]
    """Under 1 where tracks are dense, so that an object counts by its size, not its texture."""
    frame_count: int
    track_count: int
    size: tuple[int, int]
    """Width and height of that image."""
    pictures: Mapping[int, Grey] = field(default_factory=dict)
    """A few frames to know the scene again by, under the numbers that they were tracked with."""

    @classmethod
    def of(
        cls, frame: np.ndarray, track: np.ndarray, pixels: Pixels, count: int, size: tuple[int, int]
    ) -> "Tracks":
        """From observations in any order, in `count` frames. Of repeated ones the first stays."""
        _, by_track = np.unique(track * count + frame, return_index=True)
        frame, track, pixels = frame[by_track], track[by_track], pixels[by_track]
        is_step = np.pad((np.diff(track) == 0) & (np.diff(frame) == 1), 1)[:, None].astype(np.int8)
        steps = np.pad(np.diff(pixels, axis=0), ((1, 1), (0, 0))) * is_step
        velocity = (steps[:-1] + steps[1:]) / np.maximum(is_step[:-1] + is_step[1:], 1)
        weight, track_count = _density_weights(frame, pixels, size), int(track.max(initial=-1)) + 1
        unsorted = cls(frame, track, pixels, velocity, weight, count, track_count, size)
        return unsorted.where(np.argsort(frame, kind="stable"))

    def __len__(self) -> int:
        return len(self.frame)

    @cached_property
    def frame_starts(self) -> Int[np.ndarray, "frame+1"]:
        return np.searchsorted(self.frame, np.arange(self.frame_count + 1))

    @cached_property
    def lengths(self) -> Int[np.ndarray, "track"]:
        return np.bincount(self.track, minlength=self.track_count)

    @cached_property
    def first_rows(self) -> Int[np.ndarray, "track"]:
        """Each track's first row; the table's last for a track that has none."""
        rows = np.full(self.track_count, len(self) - 1)
        np.minimum.at(rows, self.track, np.arange(len(self)))
        return rows

    @cached_property
    def spans(self) -> Int[np.ndarray, "2 track"]:
        """Each track's first frame and its last."""
        last = np.zeros(self.track_count, int)
        np.maximum.at(last, self.track, self.frame)
        return np.array([self.frame[self.first_rows], last])

    @cached_property
    def passing(self) -> Int[np.ndarray, "frame"]:
        """How many tracks are seen both before and after each frame. They carry the scale."""
        first, last = self.spans[:, self.lengths >= 2]
        begun, ended = (np.bincount(at, minlength=self.frame_count) for at in (first, last))
        return np.cumsum(begun - ended) - begun

    @cached_property
    def displacement(self) -> PerObservation:
        """How far it lies from where its track was born, in pixels."""
        return np.linalg.norm(self.pixels - self.pixels[self.first_rows[self.track]], axis=1)

    @cached_property
    def shutter_shift(self) -> Float[np.ndarray, "2 2 observation"]:
        """How far a shutter would displace it that took a whole frame to roll across, or down."""
        delay = self.pixels / self.size - 0.5
        return np.ascontiguousarray(self.velocity.T[:, None] * delay.T)

    @cached_property
    def shared_counts(self) -> Int[np.ndarray, "frame frame"]:
        """How many tracks each two frames share. Meant for a chunk: its size is quadratic."""
        shape = (self.frame_count, self.track_count)
        sees = sparse.csr_array((np.ones(len(self), int), (self.frame, self.track)), shape=shape)
        return (sees @ sees.T).toarray()

    def rows_of(self, frame: int) -> slice:
        return slice(self.frame_starts[frame], self.frame_starts[frame + 1])

    def where(self, rows: Bool[np.ndarray, "observation"] | Rows) -> "Tracks":
        """Only these rows. Frames and tracks keep their numbers."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return replace(self, **{name: getattr(self, name).take(rows, axis=0) for name in _COLUMNS})

    def only(self, wanted: Bool[np.ndarray, "track"]) -> "Tracks":
        """Only these tracks, which keep their numbers."""
        return self.where(wanted[self.track])

    def in_frames(self, frames: Int[np.ndarray, "wanted"] | range) -> "Tracks":
        """Only these frames, which are numbered anew in the order given."""
        rows = [np.arange(*self.frame_starts[frame : frame + 2]) for frame in frames]
        frame = np.repeat(np.arange(len(rows)), [len(run) for run in rows])
        return replace(self.where(np.concatenate(rows)), frame=frame, frame_count=len(rows))

    def compact(self) -> "Tracks":
        """Only the tracks seen at least twice, numbered anew."""
        is_kept = self.lengths >= 2
        kept = self.only(is_kept)
        ids = np.cumsum(is_kept) - 1
        return replace(kept, track=ids[kept.track], track_count=int(is_kept.sum()))

    def thinned(self, count: int) -> "Tracks":
        """A sample that leaves each frame `count` tracks that pass through it, where it has them.

        It has as many that go on to a later frame. Tracks keep their numbers.
        """
        first, last = self.spans[:, self.track]
        lot = np.random.default_rng(0).random(self.track_count)[self.track]
        is_kept = np.zeros(self.track_count, bool)
        for counts in (self.frame < last, (self.frame < last) & (self.frame > first)):
            rows = np.flatnonzero(counts)
            rows = rows[np.argsort(self.frame[rows] + lot[rows])]
            rank = np.arange(len(rows)) - np.searchsorted(self.frame[rows], self.frame[rows])
            is_kept[self.track[rows[rank < count]]] = True
        return self.only(is_kept)

    def split(self) -> tuple["Tracks", "Tracks"]:
        """The tracks to fit, and those held out to judge the fit."""
        is_held_out = np.arange(1, self.track_count + 1) % HELD_OUT_ONE_IN == 0
        return self.only(~is_held_out).compact(), self.only(is_held_out).compact()

    def shared_rows(self, first: int, second: int) -> tuple[Rows, Rows]:
        """The rows of the tracks that both frames see."""
        one, other = self.rows_of(first), self.rows_of(second)
        _, in_one, in_other = np.intersect1d(
            self.track[one], self.track[other], assume_unique=True, return_indices=True
        )
        return in_one + one.start, in_other + other.start

    def matches(self, first: int, second: int) -> tuple[Pixels, Pixels]:
        """Where both frames see the tracks that they share."""
        one, other = self.shared_rows(first, second)
        return self.pixels[one].astype(np.float64), self.pixels[other].astype(np.float64)

    def sum_by_track(self, values: PerObservation) -> Float[np.ndarray, "track"]:
        return np.bincount(self.track, values, self.track_count)

    def mean_by_track(self, values: PerObservation) -> Float[np.ndarray, "track"]:
        return self.sum_by_track(values) / np.maximum(self.lengths, 1)


def region_of(pixels: Pixels, size: tuple[int, int]) -> Int[np.ndarray, "point"]:
    """The squares of a coarse grid that the pixels lie in."""
    x, y = (pixels * REGIONS_ACROSS / max(size)).astype(int).clip(0, REGIONS_ACROSS - 1).T
    return y * REGIONS_ACROSS + x


def region_count(size: tuple[int, int]) -> int:
    return int(np.ceil(np.array(size) * REGIONS_ACROSS / max(size)).prod())


def is_widespread(region: np.ndarray, is_moving: np.ndarray, share: float) -> bool:
    """Whether that share of the regions has motion. Text can have more corners than the scene."""
    counts = np.bincount(region)
    return (10 * np.bincount(region, is_moving) > counts).sum() > share * np.count_nonzero(counts)


def evenly_spaced(count: int, most: int) -> Int[np.ndarray, "chosen"]:
    """At most `most` of the numbers below `count`, from the first to the last."""
    return np.unique(np.linspace(0, count - 1, most, dtype=int))


def _density_weights(frame: np.ndarray, pixels: Pixels, size: tuple[int, int]) -> PerObservation:
    region = frame * REGIONS_ACROSS**2 + region_of(pixels, size)
    counts = np.bincount(region)
    usual = len(region) / max(int(np.count_nonzero(counts)), 1)
    return np.minimum(usual / counts[region], 1).astype(np.float32)


def weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    order = np.argsort(values)
    reached = np.cumsum(weights[order], dtype=np.float64)
    return float(values[order[np.searchsorted(reached, reached[-1] / 2)]])
