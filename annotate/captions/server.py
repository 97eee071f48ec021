"""Captions from an OpenAI-compatible server, such as SGLang or vLLM."""

import base64
import os
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import unquote, urlsplit

import numpy as np
import urllib3

from annotate.captions.interface import FRAMES_PER_CLIP, MAX_NEW_TOKENS, PROMPT, CaptionError
from annotate.captions.message_parts import Part, as_images, as_video
from annotate.captions.sentence import to_caption
from annotate.geometry.interface import Frames
from clipset.errors import InputError
from clipset.support.names import is_link

# Not OPENAI_API_KEY: a key that is set for another service must not reach this one.
KEY_VARIABLE = "C2V_CAPTION_API_KEY"
_CONNECT_SECONDS = 10.0
_LONGEST_WAIT_SECONDS = 30  # However long a Retry-After header asks for.
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
# As they name themselves in their lists of models. Others may ignore a video without a word.
_TAKING_VIDEOS = ("sglang", "vllm")
_TRIAL_SHAPE = (FRAMES_PER_CLIP, 224, 224, 3)


def public_name(name: str) -> str:
    """The name as it may be stored or printed: a URL loses its user, password and query."""
    if not is_link(name):
        return name
    scheme, _, rest = name.partition("://")
    # Cut by hand, since a password may hold the very marks that a parser splits at.
    address, _, query = rest.partition("?")
    return f"{scheme}://{'...' if '@' in query else address.rpartition('@')[2]}"


class ServerCaptioner:
    """`url` is the server's address, with `#MODEL` after it if the server has several."""

    def __init__(
        self,
        url: str,
        *,
        concurrency: int = 8,
        timeout_seconds: float = 60.0,
        retries: int = 3,
        backoff_seconds: float = 0.5,
    ) -> None:
        self.name = public_name(url)
        self._root, wanted_model = _api_root_and_model(url)
        self._headers, self._secrets = _authorisation(url)
        self._concurrency = concurrency
        self._pool = urllib3.PoolManager(
            maxsize=concurrency,
            timeout=urllib3.Timeout(connect=_CONNECT_SECONDS, read=timeout_seconds),
            retries=urllib3.Retry(
                retries,
                allowed_methods=None,  # Asking twice for a caption does no harm.
                status_forcelist=_TRANSIENT_STATUSES,
                backoff_factor=backoff_seconds,
                retry_after_max=_LONGEST_WAIT_SECONDS,
                raise_on_status=False,
            ),
        )
        self.model, owner = self._choose_model(wanted_model)
        self._show = as_video if owner in _TAKING_VIDEOS and self._reads_videos() else as_images

    def __call__(self, clips: Sequence[Frames]) -> list[str | CaptionError]:
        with ThreadPoolExecutor(self._concurrency) as threads:
            return list(threads.map(self._caption, clips))

    def _choose_model(self, wanted: str) -> tuple[str, object]:
        """With its owner."""
        try:
            cards = self._request("GET", "models")["data"]
            models = {str(card["id"]): card.get("owned_by") for card in cards}
        except CaptionError as error:
            raise InputError(str(error)) from None
        except (LookupError, TypeError):
            raise InputError(
                f"{self.name}: does not list its models as OpenAI's API does"
            ) from None
        if wanted in models or (not wanted and len(models) == 1):
            chosen = wanted or next(iter(models))
            return chosen, models[chosen]
        listed = self._quote(", ".join(models)) or "none"
        raise InputError(f"{self.name}: end the URL with #MODEL, one of those served: {listed}")

    def _reads_videos(self) -> bool:
        """Not every model does. One that reads a video counts tokens for it."""
        try:
            bare, shown = (
                self._ask(parts, max_tokens=1)["usage"]["prompt_tokens"]
                for parts in ([], as_video(np.zeros(_TRIAL_SHAPE, np.uint8)))
            )
            if shown > bare + FRAMES_PER_CLIP:
                return True
            cause = f"{self.name}: it ignores a video"
        except CaptionError as error:
            cause = str(error)
        except (LookupError, TypeError):
            cause = f"{self.name}: it counts no tokens"
        warnings.warn(f"frames go as images, which may cost more tokens: {cause}", stacklevel=2)
        return False

    def _ask(self, parts: list[Part], max_tokens: int) -> Any:
        question = {
            "model": self.model,
            "messages": [{"role": "user", "content": [*parts, {"type": "text", "text": PROMPT}]}],
            "temperature": 0,
            "max_tokens": max_tokens,
        }
        return self._request("POST", "chat/completions", question)

    def _caption(self, frames: Frames) -> str | CaptionError:
        try:
            choice = self._ask(self._show(frames), MAX_NEW_TOKENS)["choices"][0]
            answer = choice["message"]["content"]
            return to_caption(answer, cut_off=choice.get("finish_reason") == "length")
        except CaptionError as error:
            return error
        except (LookupError, TypeError, AttributeError):
            return CaptionError(f"{self.name}: the reply holds no caption")

    def _request(self, method: str, route: str, body: object = None) -> Any:
        try:
            # A redirect would take the frames, and perhaps the key, where the user did not say.
            reply = self._pool.request(
                method, f"{self._root}/{route}", json=body, headers=self._headers, redirect=False
            )
        except urllib3.exceptions.HTTPError as error:
            cause = self._quote(str(getattr(error, "reason", error)))
            raise CaptionError(f"{self.name}: no answer: {cause}") from None
        if reply.status != 200:
            raise CaptionError(f"{self.name}: HTTP {reply.status}: {self._explain(reply)}")
        try:
            return reply.json()
        except ValueError:
            raise CaptionError(f"{self.name}: the reply is not JSON") from None

    def _explain(self, reply: urllib3.BaseHTTPResponse) -> str:
        if reply.status in (401, 403):  # The body may quote a part of the key.
            return f"set {KEY_VARIABLE} to a key that the server accepts"
        if reply.get_redirect_location():
            return "redirects are not followed; give the final address"
        return self._quote(reply.data.decode(errors="replace"))

    def _quote(self, text: str) -> str:
        """The server's words on one short line, without the credentials that it may echo."""
        for secret in filter(None, self._secrets):
            text = text.replace(secret, "***")
        return " ".join(text.split())[:200]


def _api_root_and_model(url: str) -> tuple[str, str]:
    try:
        parts = urlsplit(url)
        is_plain = parts.hostname and parts.port != 0 and not parts.query
    except ValueError:
        is_plain = False
    if not is_plain or "@" in parts.path + parts.fragment:
        raise InputError(
            f"{public_name(url)}: expected http(s)://HOST[:PORT][/PATH][#MODEL], "
            f"with any key in {KEY_VARIABLE}"
        )
    path = parts.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}", unquote(parts.fragment)


def _authorisation(url: str) -> tuple[dict[str, str], list[str]]:
    """The headers that carry the credentials, and the strings that must never be shown."""
    parts = urlsplit(url)
    if parts.username is not None:
        password = unquote(parts.password or "")
        token = base64.b64encode(f"{unquote(parts.username)}:{password}".encode()).decode()
        return {"Authorization": f"Basic {token}"}, [token, password]
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not (key.isascii() and key.isprintable()):  # http.client's own error would quote it.
        raise InputError(f"{KEY_VARIABLE}: holds a character that a header cannot carry")
    return ({"Authorization": f"Bearer {key}"} if key else {}), [key]
