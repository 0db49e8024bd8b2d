"""What the person who deploys may choose. Each is a CDK context key: `cdk deploy -c vpc=vpc-0123`."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from flipbench.core.errors import BadInput


@dataclass(frozen=True)
class Options:
    name: str = "flipbench"
    # An existing VPC and its subnets. Without them, the stack makes its own.
    vpc: str = ""
    subnets: tuple[str, ...] = ()
    email: str = ""

    @classmethod
    def read(cls, context: Callable[[str], object]) -> Self:
        name, vpc, subnets, email = (str(context(key) or "").strip() for key in ("name", "vpc", "subnets", "email"))
        return cls(name or cls.name, vpc, tuple(dict.fromkeys(subnets.replace(",", " ").split())), email)

    @property
    def context(self) -> dict[str, str]:
        chosen = {"name": self.name, "vpc": self.vpc, "subnets": ",".join(self.subnets), "email": self.email}
        return {key: value for key, value in chosen.items() if value}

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
