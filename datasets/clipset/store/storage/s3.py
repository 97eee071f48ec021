"""Amazon S3 and compatible servers, through s3fs."""

import os
from typing import IO, Any
from urllib.parse import urlsplit

from clipset.errors import StorageError
from clipset.store.storage.object_path import ObjectPath
from clipset.store.storage.store import ABSENT, Page, Status, Store, age_s


class S3Store(Store):
    prefixes = ("AWS_",)
    portable = (
        *("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_DEFAULT_REGION", "AWS_REGION"),
        *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
        *("AWS_EC2_METADATA_DISABLED", "AWS_MAX_ATTEMPTS", "AWS_REQUEST_CHECKSUM_CALCULATION"),
    )
    keys_hint, address_hint = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL"

    def __init__(self) -> None:
        import s3fs

        self.driver = s3fs.S3FileSystem(skip_instance_cache=True, use_listings_cache=False)
        self.is_patient = "AWS_MAX_ATTEMPTS" not in os.environ

    async def head(self, path: ObjectPath) -> Status:
        client = await self.driver.set_session()
        reply = await client.head_object(Bucket=path.bucket, Key=path.key)
        age = age_s(reply["LastModified"], reply["ResponseMetadata"]["HTTPHeaders"]["date"])
        return Status(reply["ContentLength"], reply["ETag"].strip('"'), age)

    async def page(self, folder: ObjectPath, is_deep: bool, size: int, token: str | None) -> Page:
        options: dict[str, Any] = {"Bucket": folder.bucket, "Prefix": folder.prefix}
        options |= {} if is_deep else {"Delimiter": "/"}
        options |= {"ContinuationToken": token} if token else {}
        client = await self.driver.set_session()
        reply = await client.list_objects_v2(MaxKeys=size, **options)
        files, folders = reply.get("Contents", ()), reply.get("CommonPrefixes", ())
        return [
            *((each["Key"], Status(each["Size"], each["ETag"].strip('"'))) for each in files),
            *((each["Prefix"], None) for each in folders),
        ], reply["NextContinuationToken"] if reply.get("IsTruncated") else None

    async def put(self, path: ObjectPath, content: IO[bytes], if_version: str | None) -> None:
        conditions = {None: {}, ABSENT: {"IfNoneMatch": "*"}}
        condition = conditions.get(if_version, {"IfMatch": f'"{if_version}"'})
        # One request leaves no parts behind. The retries of s3fs would send only a file's rest.
        client = await self.driver.set_session()
        if condition and str(urlsplit(self.server).hostname).endswith(".googleapis.com"):
            raise StorageError("Google's S3 interface cannot keep runs apart; write to it as gs://")
        content.seek(0)
        await client.put_object(Bucket=path.bucket, Key=path.key, Body=content, **condition)

    @property
    def server(self) -> str:
        return self.driver.s3.meta.endpoint_url

    def refusal(self, error: Exception, operation: str) -> tuple[int, str] | str | None:
        from botocore import exceptions

        if isinstance(error, StorageError):
            return str(error)
        if isinstance(error, exceptions.NoCredentialsError | exceptions.PartialCredentialsError):
            return f"no credentials; set {self.keys_hint}, or AWS_PROFILE, on every node"
        if isinstance(error, exceptions.ParamValidationError):
            return "not a name that S3 allows"
        try:
            self.driver.connect()
        except Exception:
            return (
                f"cannot use the AWS settings ({type(error).__name__}); "
                "check AWS_ENDPOINT_URL, AWS_DEFAULT_REGION and AWS_PROFILE"
            )
        cause = error if isinstance(error, exceptions.ClientError) else error.__cause__
        if not isinstance(cause, exceptions.ClientError):
            return None
        reply = cause.response
        return reply["ResponseMetadata"]["HTTPStatusCode"], reply["Error"].get("Code")
