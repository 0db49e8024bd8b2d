"""What the person who deploys may choose. Each is a CDK context key: `cdk deploy -c vpc=vpc-0123`."""

import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from typing import Self

from flipbench.core.errors import BadInput
from flipbench.core.study.tags import parse_tags, tags_from_text

LEAST_LAMBDA_MEMORY_MB = 512
_NONE = "none"
# They are passed in each function's environment, which holds 4 KB in all.
_MAX_TAGS_BYTES, _MAX_SERVERS_BYTES = 1500, 800


@dataclass(frozen=True)
class Options:
    name: str = "flipbench"
    # An existing VPC and its subnets. Without them, the stack makes its own.
    vpc: str = ""
    subnets: tuple[str, ...] = ()
    email: str = ""
    # Days after which raw fio output expires. "0", like none, keeps it.
    keep_days: str = ""
    # KEY=VALUE, with commas between them. "none" takes an earlier deployment's away.
    tags: str = ""
    # An earlier stack's bucket, whose bundles the service may read. "none" takes it away.
    old_bucket: str = ""
    # The most megabytes that any function gets.
    lambda_memory: str = ""
    # The two zones of the stack's own VPC, with a comma between them. `make deploy` chooses them.
    zones: str = ""
    # The most that a study may set as its cost limit, and the most studies that run at once.
    max_cost_usd: str = ""
    max_running: str = ""
    # The servers that existing Windows nodes may log in to as themselves, with commas between them, or "none".
    node_servers: str = ""

    @classmethod
    def read(cls, context: Callable[[str], object]) -> Self:
        given = {field.name: str(context(field.name) or "").strip() for field in fields(cls)}
        subnets = tuple(dict.fromkeys(given.pop("subnets").replace(",", " ").split()))
        return cls(subnets=subnets, **{key: value for key, value in given.items() if value})

    @property
    def context(self) -> dict[str, str]:
        chosen = asdict(self) | {"subnets": ",".join(self.subnets)}
        return {key: value for key, value in chosen.items() if value}

    @property
    def raw_output_days(self) -> int | None:
        return int(self.keep_days or 0) or None

    @property
    def stack_tags(self) -> dict[str, str]:
        return tags_from_text(self.tags)

    @property
    def readable_bucket(self) -> str | None:
        return None if self.old_bucket in ("", _NONE) else self.old_bucket

    @property
    def allowed_servers(self) -> list[str]:
        names = self.node_servers.lower().replace(",", " ").split()
        return [name.removesuffix(".") for name in names if name != _NONE]

    def __post_init__(self) -> None:
        # SSM keeps document names that start with these words for itself.
        if not re.fullmatch(r"(?!aws|amazon|amzn|default$)[a-z][a-z0-9-]{1,30}[a-z0-9]", self.name):
            raise BadInput(
                "STACK",
                f"'{self.name}' cannot name a stack. Use 3 to 32 small letters, digits and hyphens, "
                "not starting with aws, amazon or amzn.",
            )
        if self.vpc and not re.fullmatch(r"vpc-[0-9a-f]{8,17}", self.vpc):
            raise BadInput("VPC", f"'{self.vpc}' is not a VPC id. Give one such as vpc-0123456789abcdef0.")
        for subnet in self.subnets:
            if not re.fullmatch(r"subnet-[0-9a-f]{8,17}", subnet):
                raise BadInput("SUBNETS", f"'{subnet}' is not a subnet id. Give ids with commas between them.")
        if bool(self.vpc) != bool(self.subnets):
            raise BadInput("SUBNETS" if self.vpc else "VPC", "This is missing. Give both VPC and SUBNETS, or neither.")
        if self.email and not re.fullmatch(r"[^@\s]+@[^@\s]+", self.email):
            raise BadInput("ALERTS", f"'{self.email}' is not an email address. Correct it, or leave it out.")
        if not re.fullmatch("[0-9]{0,5}", self.keep_days):
            raise BadInput("KEEP_DAYS", f"'{self.keep_days}' is not a number of days. Give one such as 90, or 0.")
        if self.old_bucket and not re.fullmatch(r"[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]", self.old_bucket):
            raise BadInput("OLD_BUCKET", f"'{self.old_bucket}' is not a bucket's name. Give the name, without s3://.")
        memory = self.lambda_memory
        if memory and not (re.fullmatch("[0-9]{1,5}", memory) and int(memory) >= LEAST_LAMBDA_MEMORY_MB):
            fix = f"Give a number of megabytes, from {LEAST_LAMBDA_MEMORY_MB} up."
            raise BadInput("LAMBDA_MEMORY", f"'{memory}' will not do for the functions. {fix}")
        self._check_tags()
        self._check_limits()

    def _check_limits(self) -> None:
        cost = self.max_cost_usd
        if cost and not (re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,2})?", cost) and float(cost)):
            raise BadInput("MAX_COST_USD", f"'{cost}' is not an amount above zero. Give one such as 250.")
        if self.max_running and not re.fullmatch("[1-9][0-9]{0,3}", self.max_running):
            raise BadInput("MAX_RUNNING", f"'{self.max_running}' is not a number of studies. Give one such as 10.")
        for server in self.allowed_servers:
            if not re.fullmatch(r"[a-z0-9][a-z0-9._-]*", server):
                raise BadInput("NODE_SERVERS", f"'{server}' is not a host name. Give names with commas between them.")
        if len(self.node_servers) > _MAX_SERVERS_BYTES:
            raise BadInput("NODE_SERVERS", f"These are too long together. Keep to {_MAX_SERVERS_BYTES:,} bytes.")

    def _check_tags(self) -> None:
        if self.tags in ("", _NONE):
            return
        if any("=" not in pair for pair in self.tags.split(",") if pair.strip()):
            raise BadInput("TAGS", f"'{self.tags}' is not a list of tags. Write it like team=storage,env=test.")
        if len(self.tags.encode()) > _MAX_TAGS_BYTES:
            raise BadInput("TAGS", f"These are too long together. Keep to {_MAX_TAGS_BYTES:,} bytes.")
        try:
            parse_tags(self.stack_tags)
        except ValueError as error:
            raise BadInput("TAGS", str(error)) from None
        if not all(self.stack_tags.values()):
            raise BadInput("TAGS", "CloudFormation refuses a tag without a value. Give each one.")
