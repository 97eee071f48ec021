"""The share of an undivided output that is held out, and lists that name whole videos."""

from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clipset import InputError
from clipset.curation.signatures import SIGNATURE
from clipset.room import render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.samples import Sampling, TrainingSamples, held_out_share, make_split
from clipset.store.schema import SIGNATURE_HASHES, SUMMARY


class Clips(SimpleNamespace):
    def __len__(self):
        return len(self.table)


def signature(look):
    return np.random.default_rng(look).bytes(8 * SIGNATURE_HASHES).ljust(SIGNATURE.itemsize, b"\0")


def clips_of(videos, lengths=None, looks=None, **columns):
    """A clip for each of `videos`. Those with the same number in `looks` are near-duplicates."""
    looks = range(len(videos)) if looks is None else looks
    rows = [
        {
            "id": str(row),
            "source": f"{video}.mp4",
            "frame_count": lengths[row] if lengths else 100,
            "scale_source": "none",
            "depth_cameras": "estimated",
            "signature": signature(look),
            "origin": {"digest": f"{video:024x}"},
        }
        | {name: values[row] for name, values in columns.items()}
        for row, (video, look) in enumerate(zip(videos, looks, strict=True))
    ]
    return Clips(table=pa.Table.from_pylist(rows, SUMMARY))


@given(
    st.lists(st.tuples(st.integers(0, 8), st.sampled_from([16, 100])), min_size=1, max_size=12),
    st.floats(0.01, 0.99),
)
def test_each_side_gets_whole_videos_and_at_least_one(clips, share):
    videos, lengths = zip(*clips, strict=True)
    is_held_out = held_out_share(clips_of(videos, lengths), share)
    train, test = (set(np.compress(side, videos)) for side in (~is_held_out, is_held_out))
    assert train and not train & test
    assert bool(test) == (len(set(videos)) > 1)
    if test and 100 in lengths:
        assert 100 in np.compress(is_held_out, lengths)


def test_the_share_is_met_and_copies_stay_together():
    is_held_out = held_out_share(clips_of(range(2000), looks=np.arange(2000) // 2), 0.2)
    assert is_held_out.mean() == pytest.approx(0.2, abs=0.04)
    assert (is_held_out[::2] == is_held_out[1::2]).all()
    assert not held_out_share(clips_of(range(5)), 0).any()


@pytest.mark.parametrize("trainable", [0, 1])
def test_the_only_video_to_train_on_is_not_held_out(trainable):
    assert not held_out_share(clips_of([0, 1]), 0.99, np.arange(2) == trainable)[trainable]


@pytest.mark.parametrize(
    ("digests", "scale_source", "is_one_video"),
    [
        (("a", "b"), "none", False),
        (("a-1", "b-1"), "reference", False),
        (("a-1", "a-2"), "reference", True),
        (("a", "b"), "reference", True),  # Posed rows of 0.2.0.
    ],
)
def test_a_path_makes_one_video_only_where_no_digest_tells(digests, scale_source, is_one_video):
    origins = [{"digest": digest} for digest in digests]
    clips = clips_of([0, 0], origin=origins, scale_source=[scale_source] * 2)
    assert held_out_share(clips).sum() == (0 if is_one_video else 1)


def test_a_videos_name_means_all_its_pieces(tmp_path):
    tour, sampling = render_tour(0, 4, 32, 32), Sampling(frames=2, context=(0, 0))
    sources = {"tour_0": "tour.mp4", "tour_16": "tour.mp4", "tour_2": "tour_2.mp4"}
    write_rows(tmp_path, (tour_row(tour, key, source=file) for key, file in sources.items()))
    samples = TrainingSamples(tmp_path, sampling, exclude=["tour.mp4"])
    assert [clip.id for clip in samples.clips()] == ["tour_2"]
    assert list(make_split(tmp_path, sampling, ids=["tour.mp4"]).windows) == ["tour_0", "tour_16"]
    with pytest.raises(InputError, match=r"tuor\.mp4 \(absent\)"):
        make_split(tmp_path, sampling, ids=["tour.mp4", "tuor.mp4"])
