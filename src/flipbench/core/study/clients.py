"""The `clients` key: the machines that run fio on AWS, or the word `local`."""

import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, WithJsonSchema, model_validator

from flipbench.core import units
from flipbench.core.models import InputModel, int_between, listed, one_of
from flipbench.core.study.tags import parse_tags

MAX_CLIENTS = 100
NodeId = Annotated[str, Field(pattern=r"^(i-[0-9a-f]{8,17}|mi-[0-9a-f]{17})$")]
GroupId = Annotated[str, Field(pattern=r"^sg-[0-9a-f]{8,17}$")]
_TAGS_SCHEMA = {"type": "object", "additionalProperties": {"type": ["string", "number", "boolean", "null"]}}


def _parse_key(value: object) -> object:
    if value is None or isinstance(value, dict):
        return value or {}
    if units.normalize(value) != "local":
        raise ValueError(f"{units.shown(value)} will not do. Write `local`, or keys and values like {{count: 2}}.")
    return "local"


ClientsKey = Annotated[dict[str, JsonValue] | Literal["local"], BeforeValidator(_parse_key)]


def _parse_image(value: object) -> str:
    """Takes an AMI's id, or an SSM parameter's name with or without the prefix that the AWS CLI wants."""
    if re.fullmatch(r"ami-[0-9a-f]{8,17}", units.normalize(value)):
        return units.normalize(value)
    name = str(value).strip().removeprefix("resolve:ssm:")
    if not re.fullmatch(r"/(aws/service|flipbench)/[\w./-]{1,900}(:\d+)?", name, re.ASCII):
        raise ValueError(
            f"{units.shown(value)} is not an AMI's id, or an SSM parameter under /aws/service/ or /flipbench/. "
            "Write it like ami-0123456789abcdef0."
        )
    return name


class Clients(InputModel):
    os: Annotated[Literal["linux", "windows"], one_of("linux", "windows")] = Field(
        "linux",
        description="`linux` launches Amazon Linux 2023, and `windows` Windows Server 2022. With `nodes`, say which "
        "they run.",
    )
    instance_type: Annotated[
        str, Field(pattern=r"^[a-z][a-z0-9-]{1,30}\.[a-z0-9-]{1,20}$"), BeforeValidator(units.normalize)
    ] = Field("c7i.large", description="x86 or, on Linux, Arm.")
    image: Annotated[str, BeforeValidator(_parse_image)] | None = Field(
        None, description="An AMI's id, or an SSM parameter that holds one. By default Amazon's latest for `os`."
    )
    count: Annotated[int, int_between(1, MAX_CLIENTS)] | None = Field(
        None, description="How many run each trial together, up to 100; by default one, or all of `nodes`."
    )
    subnet: Annotated[str, Field(pattern=r"^subnet-[0-9a-f]{8,17}$")] | None = Field(
        None,
        description="By default the stack's subnet in the target's zone. Give it for a server known only by address, "
        "since traffic between zones is billed.",
    )
    security_groups: Annotated[list[GroupId], Field(max_length=4), BeforeValidator(listed)] = Field(
        [], description="Up to four, in place of the stack's own."
    )
    nodes: Annotated[list[NodeId], Field(max_length=MAX_CLIENTS), BeforeValidator(listed)] = Field(
        [], description="Existing SSM-managed nodes (`i-…` or `mi-…`), in place of new instances."
    )
    tags: Annotated[dict[str, str], BeforeValidator(parse_tags), WithJsonSchema(_TAGS_SCHEMA)] = Field(
        {},
        description="Up to 20 AWS tags for new clients and for storage that the study creates, but for EFS mount "
        "targets. They win over the stack's. Arms whose tags differ get clients of their own.",
    )

    @property
    def size(self) -> int:
        return self.count or len(self.nodes) or 1

    @model_validator(mode="after")
    def _nodes_suffice(self) -> Self:
        if len(set(self.nodes)) < len(self.nodes):
            raise ValueError("A node is listed twice. List each once.")
        if self.nodes and self.image:
            raise ValueError("Existing nodes keep what they run. Remove image, or remove nodes.")
        if self.nodes and self.size > len(self.nodes):
            raise ValueError(f"count is {self.size}, with {len(self.nodes)} nodes. List more, or lower it.")
        return self
