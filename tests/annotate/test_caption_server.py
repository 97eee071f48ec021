import base64
import io
import threading
import time

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from annotate.captions import CaptionError, load_captioner, public_name
from annotate.captions.server import KEY_VARIABLE, ServerCaptioner
from clipset.errors import InputError
from tests.annotate.local_server import Reply, serve

KEY = "made-up-key"


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)


def clip(red):
    return np.broadcast_to(np.uint8([red, 0, 0]), (8, 16, 24, 3))


def redness(request):
    url = request.body["messages"][0]["content"][0]["image_url"]["url"]
    image = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))
    return round(image.getpixel((0, 0))[0], -1)


def describe(request):
    message = {"content": f"The video showcases red {redness(request)}. It is plain."}
    return Reply({"choices": [{"message": message, "finish_reason": "stop"}]})


def api(complete=describe, models=("nvila",)):
    def answer(request):
        if request.path == "/v1/models":
            return Reply({"data": [{"id": model} for model in models]})
        return complete(request) if request.path == "/v1/chat/completions" else Reply(b"?", 404)

    return serve(answer)


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/", "/v1/chat/completions"])
def test_asks_greedily_with_the_frames_and_the_key(path):
    with api() as (url, requests):
        assert load_captioner(url + path)([clip(100), clip(200)]) == ["Red 100.", "Red 200."]
    question = requests[-1].body
    *images, text = question["messages"][0]["content"]
    assert (len(images), text["text"]) == (8, "Describe the video in one sentence.")
    assert (question["model"], question["temperature"]) == ("nvila", 0)
    assert {request.headers["Authorization"] for request in requests} == {f"Bearer {KEY}"}


def video_api(owner, tokens_for_video):
    def answer(request):
        if request.path == "/v1/models":
            return Reply({"data": [{"id": "nvila", "owned_by": owner}]})
        kind = request.body["messages"][0]["content"][0]["type"]
        if kind == "video_url" and tokens_for_video is None:
            return Reply(b"takes no videos", 400)
        tokens = 20 + (tokens_for_video if kind == "video_url" else 0)
        choice = {"message": {"content": f"Shown by {kind}."}}
        return Reply({"choices": [choice], "usage": {"prompt_tokens": tokens}})

    return serve(answer)


@pytest.mark.parametrize("owner", ["sglang", "vllm"])
def test_a_server_that_reads_videos_gets_all_frames_as_one(owner):
    frames = np.stack([np.full((33, 47, 3), (30 * n, 60, 200), np.uint8) for n in range(8)])
    with video_api(owner, 2048) as (url, requests):
        assert load_captioner(url)([frames]) == ["Shown by video_url."]
    video, _ = requests[-1].body["messages"][0]["content"]
    kind, data = video["video_url"]["url"].split(",")
    assert kind == "data:video/mp4;base64"
    with av.open(io.BytesIO(base64.b64decode(data))) as file:
        assert 0.9 < file.streams.video[0].average_rate <= 1
        seen = np.stack([frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)])
    np.testing.assert_allclose(seen[:, :33, :47], frames, atol=3)


@pytest.mark.parametrize(("tokens", "cause"), [(None, "takes no videos"), (0, "ignores a video")])
def test_a_model_that_refuses_or_ignores_videos_gets_images(tokens, cause):
    with video_api("vllm", tokens) as (url, _), pytest.warns(UserWarning, match=cause):
        assert load_captioner(url)([clip(0)]) == ["Shown by image_url."]


def test_the_key_of_another_service_is_not_sent(monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with api() as (url, requests):
        load_captioner(url)
    assert "Authorization" not in requests[0].headers


def test_a_password_in_the_url_is_sent_but_not_shown():
    with api(lambda request: Reply(b"bad p@ss", 400)) as (url, requests):
        (error,) = load_captioner(url.replace("//", "//me:p%40ss@"))([clip(0)])
    assert requests[0].headers["Authorization"] == f"Basic {base64.b64encode(b'me:p@ss').decode()}"
    assert str(error) == f"{url}: HTTP 400: bad ***"


def test_one_of_several_models_must_be_named():
    with api(models=("a/one", "b/two")) as (url, requests):
        with pytest.raises(InputError, match="a/one, b/two"):
            load_captioner(url)
        load_captioner(f"{url}#b/two")([clip(0)])
    assert requests[-1].body["model"] == "b/two"


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply(f"wrong key {KEY}", 401), KEY_VARIABLE),
        (Reply(f"no route for {KEY}", 404), "HTTP 404"),
        (Reply(b"<html>"), "not JSON"),
        (Reply([]), "does not list its models"),
    ],
)
def test_a_server_that_cannot_be_used_is_refused_at_once(reply, message):
    with serve(lambda request: reply) as (url, _), pytest.raises(InputError) as caught:
        load_captioner(url)
    assert message in str(caught.value)
    assert KEY not in str(caught.value)


def test_a_server_that_has_stopped_is_refused():
    with api() as (url, _):
        pass
    with pytest.raises(InputError, match="no answer"):
        ServerCaptioner(url, retries=0)


def test_a_key_that_no_header_can_carry_is_not_quoted(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, f"{KEY}\nmore")
    with api() as (url, _), pytest.raises(InputError, match=KEY_VARIABLE) as caught:
        load_captioner(url)
    assert KEY not in str(caught.value)


@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_is_not_followed(status):
    with api() as (elsewhere, requests_elsewhere):
        moved = Reply(b"", status, {"Location": f"{elsewhere}/v1/chat/completions"})
        with api(lambda request: moved) as (url, _):
            (error,) = load_captioner(url)([clip(0)])
    assert "redirects are not followed" in str(error)
    assert requests_elsewhere == []


def test_passing_faults_are_retried():
    faults = [Reply(b"", 503), Reply(b"", 429, {"Retry-After": 0})]
    with api(lambda request: faults.pop() if faults else describe(request)) as (url, _):
        assert ServerCaptioner(url, backoff_seconds=0)([clip(100)]) == ["Red 100."]


@pytest.mark.parametrize(
    ("reply", "tries"),
    [
        (Reply(b"", 500), 4),
        (Reply(b"too long", 400), 1),
        (Reply({"choices": []}), 1),
        (Reply({"choices": [{"message": {"content": None}}]}), 1),
        (Reply({"choices": [{"message": {"content": "A"}, "finish_reason": "length"}]}), 1),
        (Reply(b"", 429, {"Retry-After": "soon"}), 1),
    ],
)
def test_one_failure_spoils_no_other_clip(reply, tries):
    with api(lambda request: describe(request) if redness(request) else reply) as (url, requests):
        failed, caption = ServerCaptioner(url, backoff_seconds=0)([clip(0), clip(100)])
    assert isinstance(failed, CaptionError)
    assert caption == "Red 100."
    assert sum(redness(request) == 0 for request in requests[1:]) == tries


def test_a_silent_server_times_out():
    done = threading.Event()
    with api(lambda request: done.wait() and describe(request)) as (url, _):
        (error,) = ServerCaptioner(url, timeout_seconds=0.5, retries=1)([clip(0)])
        done.set()
    assert "timed out" in str(error)


def test_concurrency_is_used_and_bounded():
    three_at_once, waiting, counts = threading.Barrier(3, timeout=30), [], []

    def complete(request):
        waiting.append(request)
        counts.append(len(waiting))
        three_at_once.wait()
        time.sleep(0.02)  # Time for a fourth request to show, if there were one.
        waiting.pop()
        return describe(request)

    with api(complete) as (url, _):
        assert ServerCaptioner(url, concurrency=3)([clip(100)] * 9) == ["Red 100."] * 9
    assert max(counts) == 3


@pytest.mark.parametrize(
    ("name", "public"),
    [
        ("owner/model", "owner/model"),
        ("https://me:pw@host:8000/v1#a/b", "https://host:8000/v1#a/b"),
        ("HTTP://host/v1?key=pw", "HTTP://host/v1"),
    ],
)
def test_public_names(name, public):
    assert public_name(name) == public


@given(st.text(":/?#@%[ ", max_size=4), st.text(":/?#@%[ ", max_size=4))
def test_no_password_survives_in_a_public_name(before, after):
    secret = f"SECRET{before}SECRET{after}SECRET"
    assert "SECRET" not in public_name(f"https://me:{secret}@host/v1")
    assert "SECRET" not in public_name(f"https://host/v1?key={secret}")


@pytest.mark.parametrize("tail", ["/v1?key=SECRET", "/SECRET@host", "SECRET@host:x"])
def test_a_malformed_url_is_refused_without_its_secret(tail):
    with api() as (url, requests), pytest.raises(InputError, match="expected http") as caught:
        load_captioner(url + tail)
    assert "SECRET" not in str(caught.value)
    assert requests == []
