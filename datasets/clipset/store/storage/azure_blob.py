"""Azure Blob Storage, through adlfs. A URL's bucket is a container of the configured account."""

from typing import IO, Any

from clipset.store.storage.object_path import ObjectPath
from clipset.store.storage.store import ABSENT, Page, Status, Store, age_s

# Azure's client would first wait 15 seconds, which is half the life of a lease.
_ONCE = {"retry_total": 0}


class AzureStore(Store):
    prefixes = ("AZURE_",)
    portable = tuple(
        f"AZURE_STORAGE_{name}"
        for name in (
            *("CONNECTION_STRING", "ACCOUNT_NAME", "ACCOUNT_KEY", "SAS_TOKEN", "ANON"),
            *("TENANT_ID", "CLIENT_ID", "CLIENT_SECRET"),
        )
    )
    keys_hint = "the keys in AZURE_STORAGE_CONNECTION_STRING or AZURE_STORAGE_ACCOUNT_NAME and _KEY"
    address_hint = "the account's name"

    def __init__(self) -> None:
        import adlfs

        self.driver = adlfs.AzureBlobFileSystem(skip_instance_cache=True)

    def _blob(self, path: ObjectPath) -> Any:
        # The paths of adlfs itself end at a "#".
        return self.driver.service_client.get_blob_client(path.bucket, path.key)

    async def read(self, path: ObjectPath, start: int | None, end: int | None) -> bytes:
        length = None if end is None else end - (start or 0)
        return await (await self._blob(path).download_blob(start, length, **_ONCE)).readall()

    async def delete(self, path: ObjectPath) -> None:
        await self._blob(path).delete_blob(delete_snapshots="include", **_ONCE)

    async def head(self, path: ObjectPath) -> Status:
        replies: list[Any] = []
        blob = await self._blob(path).get_blob_properties(raw_response_hook=replies.append, **_ONCE)
        if _is_folder(blob):
            raise IsADirectoryError
        age = age_s(blob.last_modified, replies[-1].http_response.headers["Date"])
        return Status(blob.size, blob.etag.strip('"'), age)

    async def page(self, folder: ObjectPath, is_deep: bool, size: int, token: str | None) -> Page:
        container = self.driver.service_client.get_container_client(folder.bucket)
        listing = container.list_blobs if is_deep else container.walk_blobs
        pages = listing(folder.prefix, ["metadata"], results_per_page=size, **_ONCE).by_page(token)
        return [
            (each.name, Status(each.size, each.etag.strip('"')) if "etag" in each else None)
            async for each in await anext(pages)
            if not _is_folder(each)
        ], pages.continuation_token

    async def put(self, path: ObjectPath, content: IO[bytes], if_version: str | None) -> None:
        from azure.core import MatchConditions

        match = {"etag": f'"{if_version}"', "match_condition": MatchConditions.IfNotModified}
        options = _ONCE | (match if if_version else {})
        content.seek(0)
        await self._blob(path).upload_blob(content, overwrite=if_version != ABSENT, **options)

    @property
    def server(self) -> str:
        return self.driver.service_client.url.partition("?")[0]

    def refusal(self, error: Exception, operation: str) -> tuple[int, str] | str | None:
        from azure.core.exceptions import ClientAuthenticationError

        if isinstance(error, IsADirectoryError):
            return 404, "BlobNotFound"
        if (status := getattr(error, "status_code", None) or 0) >= 400:
            code = getattr(error, "error_code", None) or f"status {status}"
            return status, getattr(code, "value", code)
        if isinstance(error, ClientAuthenticationError):
            return f"no credentials; set {self.keys_hint} on every node"
        return None


def _is_folder(blob: Any) -> bool:
    """An account with a hierarchical namespace shows each folder as an empty blob too."""
    return "hdi_isfolder" in (blob.get("metadata") or ())
