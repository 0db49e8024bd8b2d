"""What a deployment builds and uploads: the functions' package, the runner, and the tools for Windows clients."""

import hashlib
import shutil
from collections.abc import Collection
from pathlib import Path

import platformdirs

from flipbench.aws import sdk
from flipbench.core.errors import FlipbenchError
from flipbench.deployment import downloads, packaging
from flipbench.deployment.stacks import Say

FUNCTIONS = "functions.zip"
ASSETS = "assets"


def build(folder: Path, region: str, deployed_relay: str | None, say: Say) -> None:
    """Writes `functions.zip` and `assets/` in an empty folder. A download that fails is told of, and left out."""
    say("Building the functions from their locked versions.")
    packaging.build_functions(folder / "package")
    if authorities := _ca_bundle(region, deployed_relay, say):
        (folder / "package" / downloads.CA_BUNDLE).write_bytes(authorities)
    packaging.zip_functions(folder / "package", folder / FUNCTIONS)
    shutil.rmtree(folder / "package")

    packaging.build_runner(folder / ASSETS / "runner.pyz")
    (folder / ASSETS / "windows").mkdir()
    cache = platformdirs.user_cache_path("flipbench", appauthor=False)
    for tool in downloads.WINDOWS_TOOLS:
        try:
            shutil.copy(downloads.fetch_windows_tool(tool, cache), folder / ASSETS / "windows")
        except FlipbenchError as error:
            say(f"Warning: Windows clients need {tool.name}, unless an earlier deployment uploaded it. {error}")


def _ca_bundle(region: str, deployed_relay: str | None, say: Say) -> bytes | None:
    try:
        return downloads.fetch_ca_bundle(region)
    except FlipbenchError as error:
        # An update must not take away what studies on FSx for ONTAP already rely on.
        if deployed_relay and (deployed := downloads.deployed_ca_bundle(deployed_relay)):
            say(f"Warning: the functions keep the FSx certificate authorities that they have. {error}")
            return deployed
        say(f"Warning: studies cannot log in to FSx for ONTAP until a deployment has its certificates. {error}")
        return None


def upload_by_hash(bucket: str, path: Path) -> str:
    """Uploads a file under a key that changes with its content, as CloudFormation needs. Returns the key."""
    with path.open("rb") as file:
        key = f"{hashlib.file_digest(file, 'sha256').hexdigest()}/{path.name}"
    if key not in _keys(bucket):
        sdk.client("s3").upload_file(str(path), bucket, key)
    return key


def upload_assets(bucket: str, folder: Path) -> None:
    """Copies `assets/` to the service's bucket. What an earlier deployment put there, and this one lacks, stays."""
    for path in sorted((folder / ASSETS).rglob("*")):
        if path.is_file():
            sdk.client("s3").upload_file(str(path), bucket, path.relative_to(folder).as_posix())


def delete_all(bucket: str, keep: Collection[str] = ()) -> None:
    for key in _keys(bucket):
        if key not in keep:
            sdk.client("s3").delete_object(Bucket=bucket, Key=key)


def _keys(bucket: str) -> list[str]:
    pages = sdk.client("s3").get_paginator("list_objects_v2").paginate(Bucket=bucket)
    return [item["Key"] for page in pages for item in page.get("Contents", [])]
