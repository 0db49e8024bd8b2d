"""What the person who deploys may choose. Each is a flag of `flipbench deploy`, which the stack remembers."""

import json
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from typing import Self

from flipbench.core.errors import BadInput
from flipbench.core.study.tags import parse_tags, tags_from_text
from flipbench.core.world import Stack

DEFAULT_NAME = "flipbench"
# SSM keeps document names that start with these words for itself.
NAME_PATTERN = r"(?!aws|amazon|amzn|default$)[a-z][a-z0-9-]{1,30}[a-z0-9]"
LEAST_LAMBDA_MEMORY_MB = 512
# Lambda gives a whole core at 1,769 MB.
MEMORY_MB = {"step": 1769, "report": 3008, "janitor": 512, "api": 1769, "scheduled": 1024, "relay": 512}
# The most that Lambda takes for the relay. Each also lengthens the policy of the step role.
MOST_SUBNETS = 16
_NONE = "none"
# They are passed in each function's environment, which holds 4 KB in all.
_MAX_TAGS_BYTES, _MAX_SERVERS_BYTES = 1500, 800


@dataclass(frozen=True)
class Options:
    """The fields' names are stored in deployed stacks. An empty field was not chosen."""

    name: str = DEFAULT_NAME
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
    # The two zones of the stack's own VPC, with a comma between them. By default, `deploy` chooses.
    zones: str = ""
    # The most that a study may set as its cost limit, and the most studies that run at once.
    max_cost_usd: str = ""
    max_running: str = ""
    # The servers that existing Windows nodes may log in to as themselves, with commas between them, or "none".
    node_servers: str = ""
    # The ARN of a permissions boundary for every role, or "none".
    boundary: str = ""

    @classmethod
    def read(cls, chosen: Callable[[str], object]) -> Self:
        given = {field.name: str(chosen(field.name) or "").strip() for field in fields(cls)}
        subnets = tuple(dict.fromkeys(given.pop("subnets").replace(",", " ").split()))
        return cls(subnets=subnets, **{key: value for key, value in given.items() if value})

    @property
    def chosen(self) -> dict[str, str]:
        chosen = asdict(self) | {"subnets": ",".join(self.subnets)}
        return {key: value for key, value in chosen.items() if value}

    @property
    def stack_tags(self) -> dict[str, str]:
        return tags_from_text(self.tags)

    @property
    def allowed_servers(self) -> list[str]:
        names = self.node_servers.lower().replace(",", " ").split()
        return [name.removesuffix(".") for name in names if name != _NONE]

    @property
    def parameters(self) -> dict[str, str]:
        """The values of the service template's parameters, except for where the functions' package is."""
        first_zone, _, second_zone = self.zones.partition(",")
        most_mb = int(self.lambda_memory or max(MEMORY_MB.values()))
        return {
            "Name": self.name,
            "Vpc": self.vpc,
            "Subnets": ",".join(self.subnets),
            "Zone1": first_zone,
            "Zone2": second_zone,
            "Alerts": "" if self.email == _NONE else self.email,
            "OldBucket": "" if self.old_bucket == _NONE else self.old_bucket,
            "Boundary": "" if self.boundary == _NONE else self.boundary,
            "StudyTags": ",".join(f"{key}={value}" for key, value in self.stack_tags.items()),
            "NodeServers": ",".join(self.allowed_servers),
            "MaxCostUsd": self.max_cost_usd or Stack.max_cost_usd,
            "MaxRunning": self.max_running or Stack.max_running,
            "KeepDays": str(int(self.keep_days or 0)),
            **{f"{function.title()}Memory": str(min(usual, most_mb)) for function, usual in MEMORY_MB.items()},
            "Options": json.dumps(self.chosen, ensure_ascii=False),
        }

    def __post_init__(self) -> None:
        if not re.fullmatch(NAME_PATTERN, self.name):
            raise BadInput(
                "--stack",
                f"'{self.name}' cannot name a stack. Use 3 to 32 small letters, digits and hyphens, "
                "not starting with aws, amazon or amzn.",
            )
        if self.vpc and not re.fullmatch(r"vpc-[0-9a-f]{8,17}", self.vpc):
            raise BadInput("--vpc", f"'{self.vpc}' is not a VPC id. Give one such as vpc-0123456789abcdef0.")
        for subnet in self.subnets:
            if not re.fullmatch(r"subnet-[0-9a-f]{8,17}", subnet):
                raise BadInput("--subnets", f"'{subnet}' is not a subnet id. Give ids with commas between them.")
        if len(self.subnets) > MOST_SUBNETS:
            raise BadInput("--subnets", f"A stack takes {MOST_SUBNETS} at most. Give one in each zone with targets.")
        if bool(self.vpc) != bool(self.subnets):
            raise BadInput(
                "--subnets" if self.vpc else "--vpc", "This is missing. Give both --vpc and --subnets, or neither."
            )
        if self.email not in ("", _NONE) and not re.fullmatch(r"[^@\s]+@[^@\s]+", self.email):
            raise BadInput("--alerts", f"'{self.email}' is not an email address. Correct it, or leave it out.")
        if not re.fullmatch("[0-9]{0,5}", self.keep_days):
            raise BadInput("--keep-days", f"'{self.keep_days}' is not a number of days. Give one such as 90, or 0.")
        if self.old_bucket and not re.fullmatch(r"[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]", self.old_bucket):
            raise BadInput("--old-bucket", f"'{self.old_bucket}' is not a bucket's name. Give the name, without s3://.")
        memory = self.lambda_memory
        if memory and not (re.fullmatch("[0-9]{1,5}", memory) and int(memory) >= LEAST_LAMBDA_MEMORY_MB):
            fix = f"Give a number of megabytes, from {LEAST_LAMBDA_MEMORY_MB} up."
            raise BadInput("--lambda-memory", f"'{memory}' will not do for the functions. {fix}")
        if self.boundary not in ("", _NONE) and not re.fullmatch(r"arn:[\w-]+:iam::\w+:policy/\S+", self.boundary):
            fix = "Give one such as arn:aws:iam::123456789012:policy/boundary, or none."
            raise BadInput("--boundary", f"'{self.boundary}' is not a policy's ARN. {fix}")
        if self.zones and (self.vpc or not re.fullmatch(r"[a-z0-9-]+,[a-z0-9-]+", self.zones)):
            raise BadInput("--zones", "Give two zones, like us-east-1a,us-east-1b, and only without --vpc.")
        self._check_tags()
        self._check_limits()

    def _check_limits(self) -> None:
        cost = self.max_cost_usd
        if cost and not (re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,2})?", cost) and float(cost)):
            raise BadInput("--max-cost-usd", f"'{cost}' is not an amount above zero. Give one such as 250.")
        if self.max_running and not re.fullmatch("[1-9][0-9]{0,3}", self.max_running):
            raise BadInput("--max-running", f"'{self.max_running}' is not a number of studies. Give one such as 10.")
        for server in self.allowed_servers:
            if not re.fullmatch(r"[a-z0-9][a-z0-9._-]*", server):
                raise BadInput("--node-servers", f"'{server}' is not a host name. Give names with commas between them.")
        if len(self.node_servers) > _MAX_SERVERS_BYTES:
            raise BadInput("--node-servers", f"These are too long together. Keep to {_MAX_SERVERS_BYTES:,} bytes.")

    def _check_tags(self) -> None:
        if self.tags in ("", _NONE):
            return
        if any("=" not in pair for pair in self.tags.split(",") if pair.strip()):
            raise BadInput("--tags", f"'{self.tags}' is not a list of tags. Write it like team=storage,env=test.")
        if len(self.tags.encode()) > _MAX_TAGS_BYTES:
            raise BadInput("--tags", f"These are too long together. Keep to {_MAX_TAGS_BYTES:,} bytes.")
        try:
            parse_tags(self.stack_tags)
        except ValueError as error:
            raise BadInput("--tags", str(error)) from None
        if not all(self.stack_tags.values()):
            raise BadInput("--tags", "CloudFormation refuses a tag without a value. Give each one.")
