"""Videos as recorders, calls, broadcasts and lossless cuts leave them."""

from fractions import Fraction
from itertools import islice

import av
import numpy as np
import pytest

from annotate.planning.clips import plan_together
from annotate.settings import Settings
from clipset.errors import VideoError
from clipset.formats.reading import find_sources
from clipset.video import frames_at, iter_frames, read_timeline, read_video
from tests.clipset import videos

OPEN_GROUPS = {
    "mpeg2video": {"g": "12", "bf": "2", "sc_threshold": "1000000000", "b": "2M"},
    "libx264": {"x264-params": "keyint=12:open-gop=1:b-adapt=0:scenecut=0"},
    "libx265": {"x265-params": "keyint=12:min-keyint=12:scenecut=0:b-adapt=0:log-level=none"},
}


def numbers(images):
    return [videos.number_of(image) for image in images]


def remux(parts, path, *, skipped=0, first_frame=0, **options):
    """The packets of 30 fps videos, one after the other, without recoding."""
    with av.open(str(path), "w", container_options=options) as output:
        stream = None
        for part in parts:
            with av.open(str(part)) as source:
                given = source.streams.video[0]
                stream = stream or output.add_stream_from_template(given)
                packets = [packet for packet in source.demux(given) if packet.size]
                shift = round(Fraction(first_frame, 30) / given.time_base) - given.start_time
                first_frame += len(packets)
                for packet in packets[skipped:]:
                    packet.pts, packet.stream = packet.pts + shift, stream
                    packet.dts = None if packet.dts is None else packet.dts + shift
                    output.mux(packet)
    return path


def planned(path):
    (outcome,) = plan_together(find_sources(path), Settings())
    if isinstance(outcome, Exception):
        raise outcome
    return outcome[0]


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.gif", "gif", {"pix_fmt": "gray", "options": {"gifflags": "0"}}),
        ("a.apng", "apng", {"pix_fmt": "rgb24"}),
        ("a.mxf", "mpeg2video", {"options": OPEN_GROUPS["mpeg2video"]}),
        ("a.m2v", "mpeg2video", {"options": OPEN_GROUPS["mpeg2video"]}),
        ("a.vob", "mpeg2video", {"options": OPEN_GROUPS["mpeg2video"]}),
        ("a.h264", "libx264", {"options": {"g": "12"}}),
        ("a.hevc", "libx265", {"options": {"g": "12"}}),
        ("a.mjpeg", "mjpeg", {"pix_fmt": "yuvj420p"}),
        ("a.y4m", "rawvideo", {}),
        ("a.nut", "ffv1", {}),
        ("a.ivf", "libvpx-vp9", {"options": {"g": "12"}}),
        ("a.rm", "rv10", {}),
    ],
)
def test_other_containers_are_found_and_read_from_any_frame(tmp_path, name, codec, options):
    path = videos.write_numbered(tmp_path / name, 160, codec=codec, fps=25, **options)
    assert [source.id for source in find_sources(tmp_path)] == ["a"]
    timeline = read_timeline(path)
    np.testing.assert_allclose(np.diff(timeline.times_us), 40_000, atol=1000)
    assert numbers(read_video(path)) == list(range(160))
    for wanted in ([3, 150], [131, 132, 159]):
        assert numbers(frames_at(path, timeline.times_us[wanted], timeline=timeline)) == wanted


def test_a_bare_stream_is_entered_at_a_late_keyframe(tmp_path):
    path = videos.write_numbered(tmp_path / "a.h264", 300, options={"g": "12"})
    timeline, content = read_timeline(path), bytearray(path.read_bytes())
    middle = len(content) // 2
    content[middle : middle + 500] = bytes(500)  # Decoding from the start would stop here.
    path.write_bytes(content)
    assert numbers(frames_at(path, timeline.times_us[290:292], timeline=timeline)) == [290, 291]


def test_a_playlist_is_not_followed(tmp_path):
    videos.write_numbered(tmp_path / "a.mp4", 5)
    (path := tmp_path / "list.h264").write_text("ffconcat version 1.0\nfile a.mp4\n")
    with pytest.raises(VideoError, match=r"list\.h264"):
        read_video(path)


@pytest.mark.parametrize(
    ("codec", "suffix", "skipped"),
    [
        ("libx264", "ts", 5),
        ("libx264", "ts", 9),
        ("libx265", "ts", 11),
        ("mpeg2video", "ts", 10),
        ("mpeg2video", "mkv", 10),
    ],
)
def test_poses_belong_to_the_frames_that_a_player_shows(tmp_path, codec, suffix, skipped):
    whole = videos.write_numbered(tmp_path / "a.ts", 40, codec=codec, options=OPEN_GROUPS[codec])
    path = remux([whole], tmp_path / f"cut.{suffix}", skipped=skipped)
    shown = numbers(image for _, image in iter_frames(path))
    assert shown == list(range(shown[0], 40)) and shown[0] > skipped
    videos.write_poses(tmp_path / "cut.txt", np.arange(len(shown)) * 33_333)
    (plan,) = planned(path)
    assert numbers(plan.decode(range(len(plan)))) == shown == numbers(read_video(path))
    assert plan.source_frames.tolist() == list(range(len(shown)))


@pytest.mark.parametrize("early", [1, 9])
def test_frames_before_time_zero_are_kept(tmp_path, early):
    whole = videos.write_numbered(tmp_path / "a.mp4", 200, options={"g": "16", "bf": "2"})
    path = remux([whole], tmp_path / "b.mkv", first_frame=-early, avoid_negative_ts="disabled")
    timeline = read_timeline(path)
    assert numbers(read_video(path)) == list(range(200))
    assert numbers(frames_at(path, timeline.times_us[[190]], timeline=timeline)) == [190]


@pytest.fixture(scope="module")
def real_frames(shared_data):
    path = shared_data / "videos/drone_pyramid.mp4"
    return [image for _, image in islice(iter_frames(path, 256), 6)]


def joined(folder, real_frames, suffix, *parts):
    """Real footage in parts of (frames, width, height)."""
    codec, files, first = {"webm": "libvpx", "ts": "libx264"}[suffix], [], 0
    for count, width, height in parts:
        images = (real_frames[(first + n) // 4] for n in range(count))
        frames = [av.VideoFrame.from_ndarray(i, "rgb24").reformat(width, height) for i in images]
        files.append(videos.write(folder / f"parts/{first}.{suffix}", frames, codec=codec))
        first += count
    return remux(files, folder / f"a.{suffix}")


@pytest.mark.parametrize("suffix", ["webm", "ts"])
@pytest.mark.parametrize("is_posed", [False, True])
def test_a_clip_has_the_size_of_most_of_its_frames(tmp_path, real_frames, suffix, is_posed):
    path = joined(tmp_path, real_frames, suffix, (6, 128, 72), (14, 256, 144))
    if is_posed:
        videos.write_poses(tmp_path / "a.txt", np.arange(20) * 33_333)
    (plan,) = planned(path)
    assert plan.decode(range(4)).shape == plan.decode(range(16, 20)).shape == (4, 144, 256, 3)
    assert read_video(path).shape == (20, 144, 256, 3)


@pytest.mark.parametrize("suffix", ["webm", "ts"])
def test_a_change_of_shape_is_never_stretched(tmp_path, real_frames, suffix):
    path = joined(tmp_path, real_frames, suffix, (10, 256, 144), (12, 192, 144))
    shapes = [plan.decode(range(len(plan))).shape for plan in planned(path)]
    assert shapes == [(10, 144, 256, 3), (12, 144, 192, 3)]
    videos.write_poses(tmp_path / "a.txt", np.arange(22) * 33_333)
    for read in (planned, read_video):
        with pytest.raises(VideoError, match=r"a\.\w+: .* change shape .* 256x144 to 192x144"):
            read(path)


def test_a_change_of_pixel_aspect_is_a_change_of_shape(tmp_path):
    def part(name, aspect):
        def prepare(stream):
            stream.codec_context.sample_aspect_ratio = aspect

        return videos.write_numbered(tmp_path / name, 9, prepare=prepare)

    parts = part("a.ts", Fraction(1)), part("b.ts", Fraction(3, 2))
    with pytest.raises(VideoError, match="from 160x64 to 240x64"):
        read_video(remux(parts, tmp_path / "both.ts"))


@pytest.mark.parametrize(
    ("name", "codec", "tags"),
    [
        ("a.mp4", "libx264", {"flags": "+ildct+ilme", "crf": "5"}),
        ("a.mxf", "mpeg2video", {"flags": "+ildct+ilme", "qmax": "2"}),
        ("a.mkv", "libx264", {"crf": "5"}),
    ],
)
def test_interlaced_frames_show_one_moment_in_its_place(tmp_path, name, codec, tags):
    """The tagged videos have the bottom field first, and the last one the top field."""
    rows, columns = np.mgrid[:96, :128]

    def disc(centre):
        grey = np.clip(20 - np.hypot(rows - 47.5, columns - centre), 0, 4) * 63
        return np.repeat(grey[..., None], 3, axis=2).astype(np.uint8)

    is_later = (rows[..., None] + ("flags" in tags)) % 2
    woven = [np.where(is_later, disc(x + 12), disc(x)) for x in (30, 54, 78)]
    videos.write(tmp_path / name, woven, codec=codec, fps=25, options=tags)
    (source,) = find_sources(tmp_path)
    frames = np.array(list(source.media.read(source.media.timestamps_us(), None)), int)
    for frame, centre in zip(frames, (30, 54, 78), strict=True):
        assert np.abs(frame - disc(centre)).max() < 45  # A comb is 250 off.
        assert np.average(rows, weights=frame[..., 1]) == pytest.approx(47.5, abs=0.1)


def test_noise_dither_and_real_footage_are_not_taken_for_combs(tmp_path, real_frames):
    noise = np.random.default_rng(0).integers(256, size=real_frames[0].shape, dtype=np.uint8)
    dither = (np.indices(noise.shape)[:2].sum(axis=0) % 2 * 60 + 90).astype(np.uint8)
    path = videos.write(tmp_path / "a.mkv", [noise, dither, *real_frames], codec="ffv1")
    (source,) = find_sources(tmp_path)
    frames = list(source.media.read(source.media.timestamps_us(), None))
    assert np.array_equal(frames, read_video(path))
