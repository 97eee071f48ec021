import io
import json
import socket
import time
from pathlib import Path

import numpy as np
import pytest
import yt_dlp

from clipset.cameras import pinhole
from clipset.download.batch import download_videos
from clipset.download.failures import classify
from clipset.download.settings import DownloadSettings
from clipset.errors import InputError
from clipset.formats.pose_file import Trajectory, write_pose_file
from clipset.formats.reading import find_sources
from clipset.support.names import video_name
from clipset.video import read_video, write_video
from jobs.cli import main
from tests.clipset.video_site import refuse, serve, video_site

A, B, C = "aaaaaaaaaaa", "-bbbbbbbbb_", "ccccccccccc"
TIMES = np.arange(12) * 40_000
BOT_CHECK = refuse(403, "Sign in to confirm you're not a bot")
IP_BLOCK = "All player responses are invalid. Your IP is likely being blocked by Youtube"


def make_video(height=48):
    file, rng = io.BytesIO(), np.random.default_rng(0)
    write_video(file, rng.integers(256, size=(len(TIMES), height, 64, 3), dtype=np.uint8), TIMES)
    return file.getvalue()


VIDEO = make_video()


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    resolve = socket.getaddrinfo

    def checked(host, *rest, **options):
        assert host == "127.0.0.1"
        return resolve(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", checked)


@pytest.fixture(autouse=True)
def waits(monkeypatch, tmp_path):
    """The seconds of each pause, none of which is sat out."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(time, "sleep", (seconds := []).append)
    return seconds


@pytest.fixture
def site():
    with video_site() as running:
        yield running


def write_poses(clip_id, link):
    Path("poses").mkdir(exist_ok=True)
    cameras = pinhole(np.ones(3), 1.0), np.tile(np.eye(4), (3, 1, 1))
    write_pose_file(f"poses/{clip_id}.txt", Trajectory(link, TIMES[5:8], *cameras))


def offer(site, **answers):
    for name, each in answers.items():
        site.answers[name] = each if isinstance(each, list) else [each]
        write_poses(f"of{name}", f"{site.url}/watch?v={name}")


def download(**settings):
    return download_videos("poses", "videos", DownloadSettings(**{"sleep": 0} | settings))


def kinds():
    return {k: v["kind"] for k, v in json.loads(Path("videos/failures.json").read_text()).items()}


def test_each_video_is_fetched_once_and_pairs_with_the_right_frames(site, capsys):
    offer(site, **{B: serve(VIDEO)})
    write_poses("second", f"{site.url}/watch?v={B}")
    site.answers["walk"] = [serve(VIDEO)]
    write_poses("elsewhere", f"{site.url}/walk?v=2")
    main(["download", "poses", "videos"])
    assert "Downloaded 2 videos; 3 of 3 clips now have theirs" in capsys.readouterr().out
    assert Path(f"videos/{B}.mp4").read_bytes() == VIDEO
    sources = find_sources(".")
    assert [source.id for source in sources] == ["elsewhere", f"of{B}", "second"]
    for source in sources:
        assert source.media.locate(source.reference().timestamps_us)[0].tolist() == [5, 6, 7]
    site.requests.clear()
    assert len(download().earlier) == 2
    assert not site.requests


def test_failures_are_named_and_only_those_that_may_pass_are_retried(site, waits):
    answers = {"removed": refuse(404), "private": refuse(403, "Private video")}
    answers |= {"blocked": refuse(451), "throttled": refuse(429), "network": refuse(503)}
    answers |= {"not a video": serve(b"junk" * 500)}
    names = {kind: kind.replace(" ", "_").ljust(11, "0") for kind in answers}
    offer(site, **{names[kind]: answer for kind, answer in answers.items()})
    last = "z" * 11
    offer(site, **{last: [refuse(429), serve(VIDEO)]})
    assert download(retries=2).arrived == {last}
    assert kinds() == {name: kind for kind, name in names.items()}
    assert sorted(waits) == [2, 2, 2, 4, 4]
    assert [source.id for source in find_sources("videos")] == [last]

    site.answers = {name: [serve(VIDEO)] for name in names.values()}
    download()
    assert sorted(kinds().values()) == ["private", "removed"]
    download(retry_failed=True)
    assert kinds() == {}


def test_nothing_arriving_is_an_error_but_a_finished_rerun_is_not(site):
    offer(site, **{A: refuse(410)})
    for _ in range(2):
        with pytest.raises(SystemExit, match=f"no video arrived; {A}: removed: .*410"):
            main(["download", "poses", "videos"])
    offer(site, **{B: serve(VIDEO), C: refuse(451)})
    download()
    assert not download().arrived
    offer(site, **{C: refuse(503)})
    with pytest.raises(InputError, match="network"):
        download(retries=0)


def test_a_broken_download_stays_hidden_and_is_continued(site):
    offer(site, **{A: serve(VIDEO, cut_at=len(VIDEO) // 2)})
    with pytest.raises(InputError, match="network"):
        download(retries=0)
    assert find_sources("videos") == []
    site.answers[A] = [serve(VIDEO)]
    download()
    assert site.requests[-1][1]["Range"] != "bytes=0-"
    assert Path(f"videos/{A}.mp4").read_bytes() == VIDEO


def test_a_bot_check_pauses_and_then_goes_on(site, waits):
    offer(site, **{A: [BOT_CHECK, BOT_CHECK, serve(VIDEO)], C: serve(VIDEO)})
    assert download(pause=77).arrived == {A, C}
    assert waits == [77, 77]


def test_a_lasting_bot_check_stops_the_run_without_failing_the_rest(site):
    offer(site, **{A: BOT_CHECK, C: serve(VIDEO)})
    with pytest.raises(InputError, match="bot check"):
        download(retries=1)
    assert kinds() == {}
    assert {path for path, _ in site.requests} == {f"/watch?v={A}"}
    assert download(limit=1).arrived == {C}


def test_an_outage_stops_the_run(site):
    offer(site, **{f"{number:011d}": refuse(503) for number in range(12)})
    with pytest.raises(InputError, match="10 videos in a row"):
        download(retries=0)
    assert kinds() == {}


def offer_many(site, answer, count=12):
    offer(site, **{f"{number:011d}": answer for number in range(count)})


@pytest.mark.parametrize(
    ("answer", "asked"), [(refuse(403, IP_BLOCK), 1), (refuse(403), 5), (refuse(429), 5)]
)
def test_a_block_stops_the_run_and_is_held_against_no_video(site, answer, asked):
    offer(site, **{A: serve(VIDEO)})
    download()
    offer_many(site, answer)
    site.requests.clear()
    with pytest.raises(SystemExit, match=r"stopped, as the site .*blocks? this machine"):
        main(["download", "poses", "videos", "--retries", "0"])
    assert len({path for path, _ in site.requests}) == asked
    assert kinds() == {}
    offer_many(site, serve(VIDEO))
    assert len(download().arrived) == 12


def test_removed_videos_do_not_hide_a_block(site):
    offer_many(site, refuse(403))
    offer(site, **{f"{number:011d}": refuse(404) for number in range(1, 12, 2)})
    with pytest.raises(InputError, match="refused 5 videos"):
        download()
    assert list(kinds().values()) == ["removed"] * 4


def test_videos_that_fail_as_recorded_do_not_pass_for_a_block(site):
    for number in range(0, 12, 2):
        offer(site, **{f"{number:011d}": refuse(403), f"{number + 1:011d}": serve(VIDEO)})
    download()
    offer(site, **{A: serve(VIDEO)})
    assert download().arrived == {A}
    assert list(kinds().values()) == ["forbidden"] * 6


def test_videos_that_are_forbidden_alone_do_not_bar_the_rest_for_good(site):
    offer_many(site, refuse(403), 6)
    offer(site, **{A: serve(VIDEO)})
    with pytest.raises(InputError, match="refused 5 videos"):
        download()
    with pytest.raises(InputError, match="refused 5 videos"):
        download()
    assert Path(f"videos/{A}.mp4").exists()
    assert kinds() == {"00000000005": "forbidden"}


@pytest.mark.parametrize("answer", [refuse(403), refuse(404), refuse(451), refuse(400)])
def test_a_run_in_which_all_fail_is_an_error_though_earlier_videos_are_there(site, answer):
    offer(site, **{A: serve(VIDEO)})
    download()
    offer_many(site, answer, 2)
    with pytest.raises(InputError, match="no video arrived"):
        download()


def test_blocks_and_secrets_that_an_earlier_version_recorded_are_dropped(site):
    offer(site, **{B: serve(VIDEO), A: serve(VIDEO), C: serve(VIDEO)})
    link = site.url.replace("//", "//me:hunter2@") + "/a.mp4?sig=hunter2"
    records = {
        B: {"kind": "blocked", "reason": f"[youtube] {B}: {IP_BLOCK}", "link": link},
        A: {"kind": "blocked", "reason": "HTTP Error 403: Forbidden", "link": link},
        "other": {"kind": "removed", "reason": "[generic] a.mp4?sig=hunter2: 404", "link": link},
    }
    Path("videos").mkdir()
    Path("videos/failures.json").write_text(json.dumps(records))
    assert download(limit=1).arrived == {B}
    assert kinds() == {"other": "removed"}
    assert "hunter2" not in Path("videos/failures.json").read_text()


def test_requests_are_paced_as_yt_dlp_advises_whether_or_not_they_fail(site, waits):
    advice = yt_dlp.parse_options(["--ignore-config", "-t", "sleep"]).ydl_opts
    offer(site, **{B: refuse(404), A: refuse(404), C: serve(VIDEO)})
    main(["download", "poses", "videos"])
    assert waits[1::2] == [advice["sleep_interval_requests"]] * 2
    assert len(waits) == 4
    assert all(advice["sleep_interval"] <= s <= advice["max_sleep_interval"] for s in waits[::2])


@pytest.mark.parametrize(
    "answer", [serve(VIDEO), refuse(404), refuse(503), serve(b"<p>No video</p>", "text/html")]
)
def test_passwords_and_signatures_are_neither_printed_nor_recorded(site, capfd, answer):
    site.answers |= {"a.mp4": [answer], "a": [answer]}
    site.answers["moved"] = [refuse(302, Location="/a?Signature=hunter2")]
    links = [f"{site.url}/{end}" for end in ("a.mp4?sig=hunter2", "a?sig=x/hunter2", "moved")]
    links += [site.url.replace("//", f"//{user}@") + "/a.mp4" for user in ("me:hunter2", "hunter2")]
    links += ["http://127.0.0.1:hunter2/hunter2@127.0.0.1/a.mp4"]  # A slash in the password.
    for number, link in enumerate(links):
        write_poses(f"clip{number}", link)
    offer(site, **{A: serve(VIDEO)})
    download(retries=0)
    names = " ".join(map(str, Path("videos").rglob("*")))
    assert any("hunter2" in path for path, _ in site.requests)
    assert "hunter2" not in "".join(capfd.readouterr()) + names
    assert "hunter2" not in Path("videos/failures.json").read_text()


def test_a_malformed_link_fails_alone(site):
    offer(site, **{A: serve(VIDEO)})
    for number, link in enumerate(["http://[bad", "http://127.0.0.1:port/a.mp4"]):
        write_poses(f"bad{number}", link)
    tally = download(retries=0)
    assert (tally.arrived, len(tally.failures)) == ({A}, 2)


def test_only_http_is_followed(site, tmp_path):
    (tmp_path / "own.mp4").write_bytes(VIDEO)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        ftp = f"ftp://127.0.0.1:{listener.getsockname()[1]}/a.mp4"
        for number, link in enumerate([(tmp_path / "own.mp4").as_uri(), ftp]):
            write_poses(f"direct{number}", link)
            offer(site, **{f"redirected{number}": refuse(302, Location=link)})
            page = f'<video src="{link}"></video>'.encode()
            offer(site, **{f"embedded__{number}": serve(page, "text/html")})
        with pytest.raises(InputError, match="no video arrived"):
            download(retries=0)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert len(kinds()) == 6
    assert list(kinds().values()).count("no link") == 2
    assert find_sources("videos") == []


def test_the_tallest_version_within_the_cap_is_taken(site):
    heights = (16, 32, 48)
    site.answers |= {f"{height}.mp4": [serve(make_video(height))] for height in heights}
    sources = "".join(f'<source src="/{height}.mp4" height="{height}">' for height in heights)
    offer(site, **{A: serve(f"<video>{sources}</video>".encode(), "text/html")})
    with pytest.raises(InputError, match="no format"):
        download(max_height=8)
    download(max_height=40)
    assert read_video(f"videos/{A}.mp4").shape[1] == 32


def test_an_upscaled_version_is_passed_over(site):
    site.answers |= {f"{height}.mp4": [serve(make_video(height))] for height in (16, 48)}
    sources = '<source src="/16.mp4" height="16" label="134">'
    sources += '<source src="/48.mp4" height="48" label="136-sr">'
    offer(site, **{A: serve(f"<video>{sources}</video>".encode(), "text/html")})
    download()
    assert read_video(f"videos/{A}.mp4").shape[1] == 16


def test_a_missing_fragment_fails_the_video(site):
    playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n/0.ts\n#EXTINF:1,\n/1.ts\n"
    site.answers |= {"0.ts": [serve(VIDEO)], "1.ts": [refuse(503)]}
    offer(site, **{A: serve(f"{playlist}#EXT-X-ENDLIST\n".encode(), "application/x-mpegurl")})
    with pytest.raises(InputError, match="network"):
        download(retries=0)
    assert find_sources("videos") == []


def test_cookies_proxy_and_rate_limit_are_passed_on(site, waits):
    cookies = Path("cookies.txt")
    saved = "\ufeff# Netscape HTTP Cookie File\r\n127.0.0.1\tFALSE\t/\tFALSE\t0\tkey\tsecret\r\n"
    cookies.write_bytes(saved.encode())
    offer(site, **{A: refuse(500)})
    with video_site() as proxy:
        proxy.answers[A] = [serve(VIDEO)]
        download(cookies=cookies, proxy=proxy.url, limit_rate="1K")
    assert not site.requests
    assert {headers["Cookie"] for _, headers in proxy.requests} == {"key=secret"}
    assert max(waits) == pytest.approx(len(VIDEO) / 1024, rel=0.2)
    assert cookies.read_bytes() == saved.encode()


def test_a_cookie_whose_tabs_became_spaces_is_refused_and_not_printed(site, capfd):
    line = "127.0.0.1\tFALSE\t/\tFALSE\t0\tkey\tsecret\n"
    Path("cookies.txt").write_text(f"# Netscape HTTP Cookie File\n{line}{line.expandtabs()}")
    offer(site, **{A: serve(VIDEO)})
    with pytest.raises(InputError, match=r"cookies\.txt: .* between tabs"):
        download(cookies=Path("cookies.txt"))
    assert "secret" not in "".join(capfd.readouterr())


@pytest.mark.parametrize(
    ("option", "message"),
    [
        (["--cookies", "absent.txt"], "absent.txt"),
        (["--cookies", f"poses/of{A}.txt"], "Netscape"),
        (["--limit-rate", "fast"], "bytes a second"),
        (["--retries", "-1"], "at least 0"),
        (["--proxy", "http://me:secret@127.0.0.1:99999"], "--proxy must be"),
        (["--proxy", "http://me:secret/2@127.0.0.1:1080"], "--proxy must be"),
        (["--proxy", "sock5://127.0.0.1:1080"], "--proxy must be"),
    ],
)
def test_bad_options_are_refused_before_any_request(site, option, message):
    offer(site, **{A: serve(VIDEO)})
    with pytest.raises(SystemExit, match=message) as refusal:
        main(["download", "poses", "videos", *option])
    assert "secret" not in str(refusal.value)
    assert not site.requests


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        ("Video unavailable", "removed"),
        ("Video unavailable. This video is private", "private"),
        ("Private video. Sign in if you were given access", "private"),
        ("Video unavailable. The owner has blocked it in your country", "blocked"),
        ("Sign in to confirm your age", "blocked"),
        ("Sign in to confirm you\u2019re not a bot. See https://example.org/removed", "bot check"),
        ("Video unavailable. This content isn't available, try again later.", "bot check"),
        (IP_BLOCK, "site block"),
        ("unable to download video data: HTTP Error 403: Forbidden", "forbidden"),
        ("Failed to extract any player response", "forbidden"),
        ("Video unavailable. Its owner has blocked it on copyright grounds", "blocked"),
        ("It has content from Acme IP Ltd, who has blocked it on copyright grounds", "blocked"),
        ("HTTP Error 503: Service Unavailable", "network"),
        ("Something new, see https://example.org/blocked", "other"),
    ],
)
def test_a_sites_words_give_the_reason(words, kind):
    assert classify(f"ERROR: [youtube] captcha0000: {words}").kind == kind


def test_links_to_one_video_share_a_name_and_others_do_not():
    forms = ["www.youtube.com/watch?v={}", "youtube.com/watch?t=3&v={}&list=x", "youtu.be/{}?t=1"]
    assert {video_name("https://" + form.format(B)) for form in forms} == {B}
    others = ["a.mp4?v=2", "b.mp4?v=2", "embed/video/1", "embed/video/2"]
    assert len({video_name(f"https://example.org/{path}") for path in others}) == len(others)
    assert video_name("filmed by hand") is None
