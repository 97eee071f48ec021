"""Input on a real S3 server: the same as on a disk, in few requests."""

import json
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest

import annotate
import clipset
from annotate import Settings
from annotate.captions import read_caption_file
from annotate.execution.cluster import ray_session
from annotate.planning import clips as planning
from annotate.planning.fingerprints import stamp
from benchmarks.local_s3 import LISTER_KEY, upload
from benchmarks.stand_ins import SETTINGS, stand_in_captioner
from clipset.errors import InputError, StorageError
from clipset.formats.reading import ReadCache, find_sources
from clipset.samples import Split, Window, read_split_or_ids
from tests.annotate.plans import plan, planned
from tests.annotate.short_clips import scene
from tests.clipset import videos
from tests.cluster.s3_relay import Relay

URL = "https://www.youtube.com/watch?v=AbCdEfGhI_1"
TIMES = [200_000, 233_333, 300_000]


def write_chunk(path, pose_file):
    import torch

    rows = torch.tensor(np.loadtxt(pose_file, skiprows=1))
    images = [torch.tensor(cv2.imencode(".png", videos.numbered(n))[1]) for n in (7, 8, 9)]
    clip = {"timestamps": rows[:, 0].long(), "cameras": rows[:, 1:], "images": images}
    torch.save([clip | {"key": "packed", "url": URL}], path)


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """Every layout, and what must be passed over or rejected."""
    root = tmp_path_factory.mktemp("input")
    for name in "train/whole", "test/cut", "train/stills", "lonely":
        videos.write_poses(root / f"{name}.txt", TIMES, "note" if name == "lonely" else URL)
    for name in "videos/AbCdEfGhI_1.mp4", "test/cut.MP4", "été [2]/a+b %20.mkv", "depth/a.mp4":
        videos.write_numbered(root / name, 12)
    (root / "stills/rgb").mkdir(parents=True)
    for number, time in enumerate(TIMES):
        cv2.imwrite(str(root / f"stills/rgb/{time}.png"), videos.numbered(number + 1))
    write_chunk(root / "test/0.torch", root / "lonely.txt")
    (root / "broken.mp4").write_bytes((root / "test/cut.MP4").read_bytes()[:900])
    (root / ".hidden.mp4").touch()
    (root / "notes.txt").write_text("About these clips.")
    return root


@pytest.fixture
def relay(s3_server, monkeypatch):
    with closing(Relay(s3_server.port)) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", relay.url)
        yield relay


@pytest.fixture(scope="module")
def noise(tmp_path_factory):
    """20 seconds in 12 MB."""
    frames = np.random.default_rng(0).integers(256, size=(600, 96, 128, 3), dtype=np.uint8)
    options = {"preset": "ultrafast", "g": "30", "crf": "1"}
    return videos.write(tmp_path_factory.mktemp("noise") / "a.mp4", frames, options=options)


def described(root):
    found = {}
    for source in find_sources(root):
        (outcome,) = planning.plan_together([source], Settings())
        if isinstance(outcome, InputError):
            found[source.id] = str(outcome).removeprefix(str(source.top))
            continue
        clips, digest = outcome
        numbers = [videos.number_of(f) for clip in clips for f in clip.decode(range(len(clip)))]
        found[source.id] = numbers, source.media_name, source.split_name, digest
    return found


def test_every_layout_gives_what_it_does_on_a_disk(local, bucket):
    upload(local, bucket)
    found = described(str(bucket))
    assert found == described(local)
    assert found.pop("broken").startswith("/broken.mp4: truncated")
    assert found.pop("lonely").startswith("/lonely.txt: found no video")
    assert {name: each[:3] for name, each in found.items()} == {
        "whole": ([6, 7, 9], "videos/AbCdEfGhI_1.mp4", "train"),
        "cut": ([0, 1, 3], "test/cut.MP4", "test"),
        "stills": ([1, 2, 3], "stills/rgb", "train"),
        "packed": ([7, 8, 9], "test/0.torch", "test"),
        "été [2]/a+b %20": (list(range(1, 12)), "été [2]/a+b %20.mkv", None),
    }
    for name in "test/cut.txt", "test/cut.MP4", "test/0.torch":
        assert described(bucket / name) == described(local / name)
    with pytest.raises(InputError, match="absent: no such file or folder"):
        find_sources(bucket / "absent")


def test_a_manifest_lists_videos_and_photographs_in_a_bucket(local, bucket, tmp_path):
    (bucket / "data/a.mp4").write_bytes((local / "test/cut.MP4").read_bytes())
    for number in 8, 9, 10:
        image = cv2.imencode(".jpg", videos.numbered(number))[1]
        (bucket / f"data/trip/IMG_{number}.JPG").write_bytes(image.tobytes())
    (bucket / "lists/near.csv").write_bytes(b"path\n../data/a.mp4\n../data/trip\n")
    (tmp_path / "far.csv").write_text(f"path\n{bucket}/data/a.mp4\n{bucket}/data/trip/\n")
    found = described(bucket / "data")
    assert found["trip"][0] == [8, 9, 10]
    assert described(bucket / "lists/near.csv") == described(tmp_path / "far.csv") == found


def test_finding_and_stamping_cost_a_listing(bucket, relay, tmp_path):
    poses = videos.write_poses(tmp_path / "a.txt", range(20), URL).read_bytes()

    def stamps(cache=None):
        relay.requests = 0
        return {each.id: stamp(each) for each in find_sources(bucket, cache)}

    for number in range(10):
        for name in f"{number:016x}.mp4", f"{number + 16:016x}/0.png", f"{number + 16:016x}/1.png":
            (bucket / name).write_bytes(b"pixels")
        for clip in number, number + 16:
            (bucket / f"{clip:016x}.txt").write_bytes(poses)
    before = stamps()
    assert (len(before), relay.requests) == (20, 2)

    # Pose files that name an uncut video are read once.
    (bucket / "AbCdEfGhI_1.mp4").write_bytes(b"pixels")
    cache = ReadCache(tmp_path / "cache.json")
    assert stamps(cache) == before
    cache.save()
    for name in f"{3:016x}.mp4", f"{19:016x}/1.png":
        (bucket / name).write_bytes(b"others")
    after = stamps(ReadCache(tmp_path / "cache.json"))
    assert relay.requests == 2
    assert [int(key, 16) for key in before if before[key] != after[key]] == [3, 19]


def test_a_video_is_fetched_once_and_a_chunk_reads_its_own_part(noise, bucket, relay, tmp_path):
    (bucket / "AbCdEfGhI_1.mp4").write_bytes(content := noise.read_bytes())
    for second in 1, 9, 15:
        poses = videos.write_poses(tmp_path / "a.txt", second * 10**6 + np.array(TIMES), URL)
        (bucket / f"{second:02d}.txt").write_bytes(poses.read_bytes())
    (group,) = planning.by_video(find_sources(bucket))
    relay.downloaded = 0
    *_, ((clip,), _) = planning.plan_together(group, Settings())
    assert len(content) < relay.downloaded < 1.05 * len(content)
    relay.downloaded = 0
    frames = clip.decode(range(3))
    assert relay.downloaded < len(content) / 2
    on_disk = replace(clip, media=replace(clip.media, path=noise))
    assert np.array_equal(frames, on_disk.decode(range(3)))


def test_an_outage_at_any_request_blames_no_input(local, noise, bucket, relay, monkeypatch):
    monkeypatch.setattr("s3fs.S3FileSystem.retries", 1)
    upload(local, bucket)
    (bucket / "noise.mp4").write_bytes(noise.read_bytes())
    sources = [each for each in find_sources(bucket) if each.id in ("whole", "stills", "packed")]
    (streamed,) = find_sources(bucket / "noise.mp4")
    steps = [
        lambda: find_sources(bucket),
        lambda: list(streamed.media.read([0, 1_500_000], 64)),
        *(lambda each=each: plan(each)[0].decode([2]) for each in sources),
    ]
    for step in steps:
        outages = 0
        for allowance in range(0, 100_000, 800):
            relay.upload_allowance = allowance
            try:
                result = step()
            except StorageError:
                outages += 1
            else:
                break
        relay.upload_allowance = float("inf")
        assert outages and repr(result) == repr(step())


def test_a_forbidden_object_fails_alone_and_does_not_end_the_run(bucket, monkeypatch):
    (bucket / "a.mp4").write_bytes(b"video")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", LISTER_KEY)
    (outcome,) = planning.plan_together(find_sources(bucket), Settings())
    assert isinstance(outcome, PermissionError)
    assert outcome.filename == f"{bucket}/a.mp4"


def test_caption_and_split_files(bucket):
    (bucket / "captions.json").write_bytes(json.dumps({"a.mp4": "A hall."}).encode("utf-8-sig"))
    (bucket / "ids.txt").write_bytes(b"a\r\nb\r\n")
    split = Split({"a": Window(range(3), (7,))})
    split.save(f"{bucket}/split.json")
    assert read_caption_file(f"{bucket}/captions.json") == {"a": "A hall."}
    assert read_split_or_ids(f"{bucket}/ids.txt") == ["a", "b"]
    assert read_split_or_ids(f"{bucket}/split.json") == split
    with pytest.raises(InputError, match=r"gone\.json: No such file"):
        read_caption_file(f"{bucket}/gone.json")


def test_a_run_reads_from_s3_and_takes_a_copy_of_its_input_as_done(local, bucket, tmp_path):
    upload(local, bucket)
    settings = replace(SETTINGS, captioner="none")
    with ray_session(num_cpus=2), stand_in_captioner():
        summary = annotate.run(str(bucket), tmp_path, settings)
        assert (summary.frames, summary.rejected) == (23, {"bad video": 1, "missing video": 1})
        assert annotate.run(local, tmp_path, settings).clips == 0
    clips = clipset.open(tmp_path)
    assert [videos.number_of(frame) for frame in clips["whole"].frames()] == [6, 7, 9]
    assert (clips["stills"].source, clips["stills"].split) == ("stills/rgb", "train")


def test_a_sensors_depth_is_read_from_a_bucket_and_its_changes_show(tmp_path, bucket):
    scene(0).save(tmp_path, "room")
    upload(tmp_path, bucket)
    (source,), (copy,) = find_sources(bucket), find_sources(tmp_path)
    ((clip,), found), before = planned(source, depth="sensor"), stamp(source, "sensor")
    assert found == planned(copy, depth="sensor")[1]
    assert clip.recording.sensor.depth(2) == pytest.approx(scene(0).depth[2], abs=0.001)
    (bucket / "depth/0.png").write_bytes(
        cv2.imencode(".png", np.ones((72, 96), np.uint16))[1].tobytes()
    )
    assert stamp(source, "sensor") != before
