"""The calls to S3: checking an existing bucket, creating one, and deleting a study's keys."""

import secrets
from typing import TYPE_CHECKING, Any

from flipbench.aws.buckets import DATA_FOLDER, SECRET_CHARACTERS, new_bucket_prefix
from flipbench.aws.sdk import error_code
from flipbench.core.errors import FlipbenchError
from flipbench.core.plugins.target import TargetContext
from flipbench.targets import creation

if TYPE_CHECKING:
    from flipbench.core.world import World

METRICS_FILTER = "flipbench"
_LONGEST_NAME = 63
_POLL_SECONDS = 5
_TAKEN = "name_taken"
# What one step deletes: pages of 1,000 keys, and uploads, which take a call each.
_PAGES_AT_A_TIME, _UPLOADS_AT_A_TIME = 20, 200


def account_of(world: "World") -> str:
    return creation.stack_of(world).state_machine.split(":")[4]


def region_of(world: "World") -> str:
    return creation.stack_of(world).state_machine.split(":")[3]


def new_name(access: TargetContext) -> str:
    """Returns the name of the study's own bucket, which is the same however often a step is delivered."""
    return (new_bucket_prefix(account_of(access.world)) + creation.token(access))[:_LONGEST_NAME]


def new_secret_folder(access: TargetContext, prefix: str | None) -> str:
    return f"{_study_folder(access, prefix)}{secrets.token_hex(SECRET_CHARACTERS // 2)}/"


def refuse_unusable(world: "World", name: str) -> None:
    """Raises FlipbenchError unless the roles may use an existing bucket, and all that they write can be deleted."""
    s3, which, own_region = world.aws("s3"), _which(world, name), region_of(world)
    create = "remove target.bucket, and the study creates one"
    try:
        location = s3.get_bucket_location(**which).get("LocationConstraint")
    except Exception as error:
        if error_code(error) not in ("NoSuchBucket", "AccessDenied"):
            raise
        message = f"This account has no bucket {name} that flipbench may look at. Correct the name, or {create}."
        raise FlipbenchError(message) from None
    # S3 has its own words for its two oldest regions.
    if (region := {None: "us-east-1", "EU": "eu-west-1"}.get(location or None, location)) != own_region:
        raise FlipbenchError(f"{name} is in {region}, and flipbench in {own_region}. Name a bucket there, or {create}.")
    is_tagged = {"Key": "flipbench", "Value": "allowed"} in _tags(s3, which)
    if not is_tagged or s3.get_bucket_abac(**which).get("AbacStatus", {}).get("Status") != "Enabled":
        arn = f"arn:{creation.stack_of(world).state_machine.split(':')[1]}:s3:::{name}"
        raise FlipbenchError(
            f"{name} needs the tag flipbench=allowed, and ABAC, without which IAM does not see a bucket's tags. "
            "If it may be put under load, and no other policy would be opened by its tags, run:\n"
            f"aws s3control tag-resource --account-id {account_of(world)} --resource-arn {arn} "
            f"--tags Key=flipbench,Value=allowed\n"
            f"aws s3api put-bucket-abac --bucket {name} --abac-status Status=Enabled"
        )
    # Object Lock and replication both need versioning.
    if "Status" in s3.get_bucket_versioning(**which):
        raise FlipbenchError(
            f"{name} has or had versioning, so it would keep what each trial deletes, and may lock or replicate it. "
            f"Name a bucket without, or {create}."
        )
    rules = s3.get_bucket_encryption(**which)["ServerSideEncryptionConfiguration"]["Rules"]
    if any("kms" in rule.get("ApplyServerSideEncryptionByDefault", {}).get("SSEAlgorithm", "") for rule in rules):
        raise FlipbenchError(
            f"{name} encrypts with KMS, whose keys clients may not use and whose requests are not priced. "
            f"Name a bucket with S3's own encryption, or {create}."
        )


def create(access: TargetContext) -> float:
    """Creates the study's bucket, with request metrics. Returns the seconds until it should be called again, or 0."""
    s3, name, region = access.world.aws("s3"), new_name(access), region_of(access.world)
    # S3 refuses to be told of us-east-1.
    place = {} if region == "us-east-1" else {"LocationConstraint": region}
    try:
        try:
            s3.create_bucket(Bucket=name, CreateBucketConfiguration={"Tags": creation.tags(access), **place})
        except Exception as error:
            if error_code(error) != "BucketAlreadyOwnedByYou":
                raise
        metrics = {"Id": METRICS_FILTER}
        s3.put_bucket_metrics_configuration(**_which(access.world, name), **metrics, MetricsConfiguration=metrics)
    except Exception as error:
        if error_code(error) == "BucketAlreadyExists":
            access.facts.resources[_TAKEN] = "by another account"
            access.save()
            raise FlipbenchError("Another account has the new bucket's name. Run the study again.") from None
        if error_code(error) == "TooManyBuckets":
            raise FlipbenchError("The account may have no more buckets. Delete one, or set target.bucket.") from None
        if error_code(error) not in ("OperationAborted", "NoSuchBucket"):
            raise
        return creation.keep_waiting(access, _POLL_SECONDS, "The new bucket never appeared. Run the study again.")
    return creation.stop_waiting(access)


def delete(access: TargetContext) -> float:
    """Deletes the study's own bucket, if it was made. Returns the seconds until it should be called again, or 0."""
    if _TAKEN in access.facts.resources:
        return 0
    name = new_name(access)
    if wait_seconds := empty(access, name, None):
        return wait_seconds
    try:
        access.world.aws("s3").delete_bucket(**_which(access.world, name))
    except Exception as error:
        # A client that is still being terminated may have written more.
        if error_code(error) in ("BucketNotEmpty", "OperationAborted"):
            return _POLL_SECONDS
        if error_code(error) != "NoSuchBucket":
            raise
    return 0


def empty(access: TargetContext, name: str, prefix: str | None) -> float:
    """Deletes some of the study's unfinished uploads and versions of keys. Returns 0 once a look finds none."""
    s3, which, folder = access.world.aws("s3"), _which(access.world, name), _study_folder(access, prefix)
    try:
        uploads = s3.list_multipart_uploads(**which, Prefix=folder, MaxUploads=_UPLOADS_AT_A_TIME).get("Uploads", [])
        for upload in uploads:
            _abort(s3, which, upload)
        for _ in range(_PAGES_AT_A_TIME):
            # A bucket can gain versioning during a study. Without it, each key has one version, named null.
            page = s3.list_object_versions(**which, Prefix=folder)
            versions = [*page.get("Versions", []), *page.get("DeleteMarkers", [])]
            keys = [{"Key": each["Key"], "VersionId": each["VersionId"]} for each in versions]
            if not keys:
                return 1 if uploads else 0
            if refused := s3.delete_objects(**which, Delete={"Objects": keys, "Quiet": True}).get("Errors"):
                raise _not_deleted(name, folder, refused[0]["Code"])
    except Exception as error:
        if error_code(error) == "NoSuchBucket":
            return 0
        if error_code(error) == "AccessDenied":
            raise _not_deleted(name, folder, "AccessDenied") from None
        raise
    return 1


def _abort(s3: Any, which: dict[str, str], upload: Any) -> None:
    try:
        s3.abort_multipart_upload(**which, Key=upload["Key"], UploadId=upload["UploadId"])
    except Exception as error:
        if error_code(error) != "NoSuchUpload":
            raise


def _not_deleted(name: str, folder: str, code: str) -> FlipbenchError:
    return FlipbenchError(f"S3 would not delete s3://{name}/{folder} ({code}). Check the bucket's policy and its tag.")


def _tags(s3: Any, which: dict[str, str]) -> Any:
    try:
        return s3.get_bucket_tagging(**which)["TagSet"]
    except Exception as error:
        if error_code(error) != "NoSuchTagSet":
            raise
        return []


def _study_folder(access: TargetContext, prefix: str | None) -> str:
    return f"{prefix or ''}{DATA_FOLDER}/{creation.stack_of(access.world).name}/{access.study}/"


def _which(world: "World", name: str) -> dict[str, str]:
    """Names a bucket and its owner, since any account can take a name that is free."""
    return {"Bucket": name, "ExpectedBucketOwner": account_of(world)}
