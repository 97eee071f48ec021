from fractions import Fraction

import av
import numpy as np
import pytest
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc

from clipset.errors import VideoError
from clipset.video import frame_times_us, frames_at, read_video, write_video
from tests.clipset import videos

PATCHES = np.array([[200, 30, 30], [30, 180, 40], [40, 50, 210], [128, 128, 128]], np.uint8)
CHART = PATCHES.reshape(2, 2, 3).repeat(32, axis=0).repeat(48, axis=1)


def patches_of(image):
    height, width = image.shape[:2]
    return image[height // 4 :: height // 2, width // 4 :: width // 2].astype(int)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp4", "libx264", {"g": "12"}),
        ("open.mp4", "libx264", {"x264-params": "keyint=12:open-gop=1:b-adapt=0:scenecut=0"}),
        ("a.mov", "libx265", {"g": "12"}),
        ("a.webm", "libvpx-vp9", {"g": "12"}),
        ("a.mkv", "libsvtav1", {"g": "12"}),
        ("a.ts", "libx264", {"g": "12"}),
    ],
)
def test_seeking_gives_the_frames_that_decoding_in_order_does(tmp_path, name, codec, options):
    times_s = np.cumsum(np.random.default_rng(0).uniform(0.1, 0.9, 60)).round(3)
    path = videos.write_numbered(tmp_path / name, 60, times_s=times_s, codec=codec, options=options)
    times = frame_times_us(path)
    np.testing.assert_allclose((times - times[0]) / 1e6, times_s - times_s[0], atol=2e-3)
    assert [videos.number_of(image) for image in read_video(path)] == list(range(60))
    for wanted in ([0, 1, 59], [11], [12], [23, 24, 47], [35, 58]):
        assert [videos.number_of(image) for image in frames_at(path, times[wanted])] == wanted


@pytest.mark.parametrize(("name", "codec"), [("a.avi", "libx264"), ("a.mpg", "mpeg2video")])
def test_containers_without_presentation_times_keep_every_frame_in_order(tmp_path, name, codec):
    path = videos.write_numbered(tmp_path / name, 30, codec=codec, options={"bf": "2"})
    times = frame_times_us(path)
    assert [videos.number_of(image) for image in frames_at(path, times)] == list(range(30))


@pytest.mark.parametrize(
    ("name", "codec", "b_frames"),
    [("a.avi", "libx264", "0"), ("a.avi", "libx264", "2"), ("a.wmv", "wmv2", "0")],
)
def test_late_frames_are_right_in_those_containers_too(tmp_path, name, codec, b_frames):
    options = {"bf": b_frames, "g": "12"}
    path = videos.write_numbered(tmp_path / name, 150, codec=codec, fps=5, options=options)
    times = frame_times_us(path)
    for wanted in ([23, 24, 63], [56, 119], [140, 149]):
        assert [videos.number_of(image) for image in frames_at(path, times[wanted])] == wanted


def test_joined_transport_streams_are_refused(tmp_path):
    flags = {"mpegts_flags": "initial_discontinuity"}
    path = videos.write_numbered(tmp_path / "a.ts", 30, container_options=flags)
    path.write_bytes(path.read_bytes() * 2)
    with pytest.raises(VideoError, match=r"a\.ts: its clock starts again"):
        frame_times_us(path)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_display_matrix_is_applied(tmp_path, degrees, mirrored):
    def tag(stream):
        stream.set_display_rotation(degrees, hflip=mirrored)

    (image,) = read_video(videos.write(tmp_path / "a.mp4", [CHART], prepare=tag))
    turned = np.rot90(CHART, degrees // 90)
    expected = turned[:, ::-1] if mirrored else turned
    assert image.shape == expected.shape
    np.testing.assert_allclose(patches_of(image), patches_of(expected), atol=4)


def test_pixels_become_square_and_frames_are_shrunk_to_even_sizes(tmp_path):
    def tag(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    path = videos.write(tmp_path / "a.mp4", [CHART], prepare=tag)
    assert read_video(path).shape == (1, 64, 128, 3)
    assert read_video(path, max_size=101).shape == (1, 50, 100, 3)
    assert read_video(path, max_size=640).shape == (1, 64, 128, 3)


@pytest.mark.parametrize("matrix", [Colorspace.ITU601, Colorspace.ITU709])
@pytest.mark.parametrize("levels", [ColorRange.MPEG, ColorRange.JPEG])
@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv420p10le"])
def test_colours_follow_the_tags(tmp_path, matrix, levels, pix_fmt):
    path = videos.write(
        tmp_path / "a.mp4", [CHART], pix_fmt=pix_fmt, dst_colorspace=matrix, dst_color_range=levels
    )
    np.testing.assert_allclose(patches_of(read_video(path)[0]), patches_of(CHART), atol=3)


def pq_signal(nits):
    power = (nits / 10_000) ** (2610 / 16384)
    return ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)


def hlg_signal(nits):
    luma = nits @ [0.2627, 0.6780, 0.0593] / 1000
    scene = nits / 1000 * luma[..., None] ** (-0.2 / 1.2)
    bright = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)


@pytest.mark.parametrize(
    ("transfer", "signal"), [(ColorTrc.SMPTE2084, pq_signal), (ColorTrc.ARIB_STD_B67, hlg_signal)]
)
def test_hdr_gives_back_the_colours_that_were_graded_into_it(tmp_path, transfer, signal):
    bt2020_from_bt709 = [
        [0.6274, 0.3293, 0.0433],
        [0.0691, 0.9195, 0.0114],
        [0.0164, 0.088, 0.8956],
    ]
    nits = 203 * (CHART / 255) ** 2.4 @ np.transpose(bt2020_from_bt709)
    greys = [np.full(CHART.shape, float(level)) for level in (203, 400, 900)]
    frames = [
        av.VideoFrame.from_ndarray((signal(each) * 65535).astype(np.uint16), "rgb48le").reformat(
            format="yuv420p10le", dst_colorspace=Colorspace.BT2020, dst_color_range=ColorRange.MPEG
        )
        for each in (nits, *greys)
    ]

    def tag(stream):
        encoder = stream.codec_context
        encoder.color_trc, encoder.color_primaries = transfer, ColorPrimaries.BT2020
        encoder.colorspace = frames[0].colorspace

    path = videos.write(
        tmp_path / "a.mov",
        frames,
        codec="libx265",
        options={"crf": "4"},
        pix_fmt="yuv420p10le",
        prepare=tag,
    )
    chart, white, brighter, brightest = read_video(path)
    np.testing.assert_allclose(patches_of(chart), patches_of(CHART), atol=8)
    assert 235 < white.mean() < brighter.mean() < brightest.mean()


def test_written_video_keeps_colours_and_times(tmp_path):
    timestamps = np.array([5_000_000, 5_033_367, 5_100_001])
    write_video(tmp_path / "a.mp4", [CHART] * 3, timestamps)
    assert frame_times_us(tmp_path / "a.mp4").tolist() == [0, 33_367, 100_001]
    np.testing.assert_allclose(
        patches_of(read_video(tmp_path / "a.mp4")[2]), patches_of(CHART), atol=2
    )


@pytest.fixture(scope="module")
def real_frames(shared_data):
    return read_video(shared_data / "videos/handheld_golf.mov", max_size=256)


@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {})]
)
def test_truncated_video_is_refused(tmp_path, real_frames, name, options):
    path = videos.write(tmp_path / name, real_frames, container_options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(VideoError, match=f"{name}: truncated"):
        read_video(path)


@pytest.mark.parametrize("codec", ["libx264", "libx265", "libvpx-vp9", "libsvtav1"])
def test_damaged_video_is_refused_and_not_concealed(tmp_path, real_frames, codec):
    path = videos.write(tmp_path / "a.mp4", real_frames, codec=codec)
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 1024] = bytes(1024)
    path.write_bytes(data)
    with pytest.raises(VideoError, match=r"a\.mp4.*damaged"):
        read_video(path)


@pytest.mark.parametrize("content", [b"", b"not a video", b"ffconcat version 1.0\nfile b.mp4\n"])
def test_other_files_are_refused(tmp_path, content):
    videos.write_numbered(tmp_path / "b.mp4", 2)
    (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(VideoError, match=r"a\.mp4"):
        read_video(tmp_path / "a.mp4")


def test_frames_are_counted_not_read_from_the_header(shared_data):
    assert len(frame_times_us(shared_data / "videos/drone_pyramid.mp4")) == 883
