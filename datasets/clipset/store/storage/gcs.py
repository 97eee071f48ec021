"""Google Cloud Storage, through gcsfs. An object's version is its generation."""

import io
import json
import logging
import os
from datetime import datetime
from typing import IO

from clipset.store.storage.object_path import ObjectPath
from clipset.store.storage.store import ABSENT, Page, Status, Store, age_s


class GoogleStore(Store):
    prefixes = ("GOOGLE_", "STORAGE_EMULATOR_HOST")
    portable = ("STORAGE_EMULATOR_HOST",)
    keys_hint, address_hint = "the keys in GOOGLE_APPLICATION_CREDENTIALS", "the proxy settings"

    def __init__(self) -> None:
        # Its usage statistics would ask the cloud's metadata address, even where keys are given.
        os.environ.setdefault("GCSFS_NO_TELEMETRY", "true")
        # The package's default class also speaks gRPC, which does not survive a fork.
        from gcsfs.core import GCSFileSystem

        logging.getLogger("gcsfs").addHandler(logging.NullHandler())  # Or it prints tracebacks.
        token = "anon" if os.environ.get("STORAGE_EMULATOR_HOST") else "google_default"
        self.driver = GCSFileSystem(access="read_write", token=token, skip_instance_cache=True)

    async def head(self, path: ObjectPath) -> Status:
        headers, body = await self.driver._call("GET", "b/{}/o/{}", path.bucket, path.key)
        reply = json.loads(body)
        age = age_s(datetime.fromisoformat(reply["updated"]), headers["Date"])
        return Status(int(reply["size"]), reply["generation"], age)

    async def page(self, folder: ObjectPath, is_deep: bool, size: int, token: str | None) -> Page:
        options = {"prefix": folder.prefix, "maxResults": size, "pageToken": token}
        options["delimiter"] = None if is_deep else "/"
        reply = await self.driver._call("GET", "b/{}/o", folder.bucket, json_out=True, **options)
        files = reply.get("items", ())
        return [
            *((each["name"], Status(int(each["size"]), each["generation"])) for each in files),
            *((prefix, None) for prefix in reply.get("prefixes", ())),
        ], reply.get("nextPageToken")

    async def put(self, path: ObjectPath, content: IO[bytes], if_version: str | None) -> None:
        url = f"{self.server}/upload/storage/v1/b/{path.bucket}/o"
        options = {
            "uploadType": "media",
            "name": path.key,
            "ifGenerationMatch": "0" if if_version == ABSENT else if_version,
            "headers": {"Content-Length": str(content.seek(0, io.SEEK_END))},
        }
        body = _KeptOpen(content)  # type: ignore[arg-type]
        try:
            _, reply = await self.driver._call("POST", url, data=body, **options)
        finally:
            body.detach()
        if "generation" not in json.loads(reply):  # gcsfs takes a cancelled upload for a success.
            raise ConnectionAbortedError

    @property
    def server(self) -> str:
        return self.driver.base.removesuffix("/storage/v1/")

    def refusal(self, error: Exception, operation: str) -> tuple[int, str] | str | None:
        from gcsfs.retry import HttpError

        if isinstance(error, FileNotFoundError):
            return 404, "NoSuchBucket" if operation in ("page", "put") else "NoSuchKey"
        if isinstance(error, FileExistsError):
            return 412, "PreconditionFailed"
        if isinstance(error, HttpError):
            return int(error.code), f"status {error.code}"
        # These statuses survive only as text.
        texts = {"Forbidden": (403, "AccessDenied"), "Bad Request": (400, "status 400")}
        return texts.get(str(error).partition(":")[0])


class _KeptOpen(io.BufferedReader):
    """aiohttp closes what it has sent, though the request may have to be repeated."""

    def close(self) -> None:
        pass
