"""boto3 clients, made on first use so that a local run never imports boto3."""

import os
from functools import cache
from typing import Any


def session(profile: str | None = None) -> Any:
    """Returns a new boto3 session. AWS_REGION comes first, as in AWS's command line; boto3 alone ignores it."""
    import boto3

    return boto3.Session(profile_name=profile, region_name=os.environ.get("AWS_REGION") or None)


def has_credentials() -> bool:
    """Returns whether botocore finds credentials without the instance metadata address, which off EC2 takes seconds."""
    from botocore.credentials import create_credential_resolver
    from botocore.session import Session

    chain = create_credential_resolver(Session())
    chain.remove("iam-role")
    return chain.load_credentials() is not None


@cache
def client(service: str, region: str | None = None) -> Any:
    import boto3
    from botocore.config import Config

    if boto3.DEFAULT_SESSION is None:
        boto3.DEFAULT_SESSION = session()
    config = Config(
        retries={"mode": "standard", "max_attempts": 5},
        connect_timeout=10,
        read_timeout=60,
        max_pool_connections=32,
        # In older regions botocore would otherwise presign with SigV2.
        signature_version="s3v4" if service == "s3" else None,
        # Or else links name S3's global address, which redirects for a bucket's first day and so breaks their
        # signature, and never serves the newer regions.
        s3={"addressing_style": "virtual"},
    )
    return boto3.client(service, region_name=region, config=config)


def error_code(error: Exception) -> str:
    """Returns the service's code for a failed call, or "" for any other exception."""
    response = getattr(error, "response", None)
    return str(response.get("Error", {}).get("Code", "")) if isinstance(response, dict) else ""


def study_tags(stack: str, study: str) -> list[dict[str, str]]:
    """Returns the tags for everything that a study creates. IAM and clean-up both depend on them."""
    tags = {"flipbench:stack": stack, "flipbench:study": study, "Name": f"flipbench-{study}"}
    return [{"Key": key, "Value": value} for key, value in tags.items()]
