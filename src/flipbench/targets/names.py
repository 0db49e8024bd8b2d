"""The names of shares and secrets, checked alike for every kind of target."""

import re
from typing import Annotated

from pydantic import AfterValidator

from flipbench.core import units

_FOR_CLIENTS = "flipbench/smb"


def _check_share(name: str) -> str:
    if not re.fullmatch(r'[^"/\\\[\]:|<>+=;,?*]{1,80}', name) or not name.isprintable():
        raise ValueError(f"{units.shown(name)} is not a share's name. Write the name alone, such as bench.")
    return name


# No refusal shows the value: it may be a password that was put there by mistake.
def _is_secret(name: str) -> bool:
    return bool(re.fullmatch(r"flipbench/[A-Za-z0-9/_+=.@-]{1,200}", name)) and not {"", ".", ".."} & {*name.split("/")}


def _check_smb_secret(name: str) -> str:
    if not _is_secret(name) or not name.startswith(_FOR_CLIENTS):
        raise ValueError(f"Clients may read only secrets named {_FOR_CLIENTS}*. Name one, such as flipbench/smb-user.")
    return name


def _check_admin_secret(name: str) -> str:
    if not _is_secret(name):
        raise ValueError("This is not the name of a secret under flipbench/. Write it like flipbench/ontap.")
    if name.startswith(_FOR_CLIENTS):
        raise ValueError(f"Clients may read every secret whose name starts with {_FOR_CLIENTS}. Use flipbench/ontap.")
    return name


ShareName = Annotated[str, AfterValidator(_check_share)]
SmbSecretName = Annotated[str, AfterValidator(_check_smb_secret)]
AdminSecretName = Annotated[str, AfterValidator(_check_admin_secret)]
