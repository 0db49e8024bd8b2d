"""Files under a prefix in S3."""

import math
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePosixPath

from flipbench.aws import sdk

LINK_SECONDS = 900
# On fio's own files, which no result needs, so that the bucket can expire them.
RAW_OUTPUT_TAG = ("flipbench-content", "raw")
_AT_ONCE = 16
_CONTENT_TYPES = {".html": "text/html; charset=utf-8", ".json": "application/json"}


class TooLarge(Exception):
    """A file is larger than its reader allows."""


class S3Files:
    def __init__(self, location: str) -> None:
        """Opens the files under a `location` such as `s3://bucket/bundles/ID`."""
        self._bucket, _, prefix = location.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix}/"
        self._s3 = sdk.client("s3")

    def read(self, name: str, max_bytes: float = math.inf) -> bytes | None:
        try:
            return self._read(name, max_bytes)
        except self._s3.exceptions.NoSuchKey:
            return None

    def read_all(self, names: list[str]) -> Iterator[bytes]:
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            for start in range(0, len(names), _AT_ONCE):
                yield from pool.map(self._read, names[start : start + _AT_ONCE])

    def write(self, files: Mapping[str, bytes]) -> None:
        if len(files) <= 4:
            for name, content in files.items():
                self._write(name, content)
        else:
            with ThreadPoolExecutor(_AT_ONCE) as pool:
                list(pool.map(self._write, files, files.values()))

    def names(self, prefix: str = "") -> list[str]:
        pages = self._s3.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=self._prefix + prefix)
        return sorted(item["Key"].removeprefix(self._prefix) for page in pages for item in page.get("Contents", []))

    def link(self, name: str) -> str:
        """Returns a presigned URL for the file, valid for `LINK_SECONDS` or until the signer's credentials expire."""
        file = {"Bucket": self._bucket, "Key": self._prefix + name}
        return str(self._s3.generate_presigned_url("get_object", Params=file, ExpiresIn=LINK_SECONDS))

    def _read(self, name: str, max_bytes: float = math.inf) -> bytes:
        reply = self._s3.get_object(Bucket=self._bucket, Key=self._prefix + name)
        if reply["ContentLength"] > max_bytes:
            reply["Body"].close()
            raise TooLarge
        return bytes(reply["Body"].read())

    def _write(self, name: str, content: bytes) -> None:
        kind = _CONTENT_TYPES.get(PurePosixPath(name).suffix, "text/plain; charset=utf-8")
        request = {"Bucket": self._bucket, "Key": self._prefix + name, "Body": content, "ContentType": kind}
        # Job files stay, since the report shows them.
        if name.startswith("blocks/") and not name.endswith(".fio"):
            request["Tagging"] = "=".join(RAW_OUTPUT_TAG)
        self._s3.put_object(**request)
