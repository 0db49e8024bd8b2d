"""The names of protocols, shares and secrets, checked alike for every kind of target."""

import re
from typing import Annotated

from pydantic import AfterValidator

from flipbench.core import units

# A study may have its clients read any secret whose name starts with one of these.
_SMB_PREFIX, _KERBEROS_PREFIX = "flipbench/smb", "flipbench/kerberos"
PROTOCOL_TITLES = {
    "nfs": "NFS",
    "smb": "SMB",
    "iscsi": "iSCSI",
    "nvme": "NVMe/TCP",
    "lustre": "Lustre",
    "mountpoint": "Mountpoint for S3",
}


def _check_share(name: str) -> str:
    if not re.fullmatch(r'[^"/\\\[\]:|<>+=;,?*]{1,80}', name) or not name.isprintable():
        raise ValueError(f"{units.shown(name)} is not a share's name. Write the name alone, such as bench.")
    return name


# No refusal shows the value: it may be a password that was put there by mistake.
def _is_secret(name: str) -> bool:
    return bool(re.fullmatch(r"flipbench/[A-Za-z0-9/_+=.@-]{1,200}", name)) and not {"", ".", ".."} & {*name.split("/")}


def _check_smb_secret(name: str) -> str:
    if not _is_secret(name) or not name.startswith(_SMB_PREFIX):
        raise ValueError(f"Clients may read only secrets named {_SMB_PREFIX}*. Name one, such as flipbench/smb-user.")
    return name


def _check_kerberos_secret(name: str) -> str:
    if not _is_secret(name) or not name.startswith(_KERBEROS_PREFIX):
        raise ValueError(f"Clients may read it only if it is named {_KERBEROS_PREFIX}*. Name one like that.")
    return name


def _check_admin_secret(name: str) -> str:
    if not _is_secret(name):
        raise ValueError("This is not the name of a secret under flipbench/. Write it like flipbench/ontap.")
    for prefix in (_SMB_PREFIX, _KERBEROS_PREFIX):
        if name.startswith(prefix):
            raise ValueError(f"Clients may read every secret whose name starts with {prefix}. Use flipbench/ontap.")
    return name


ShareName = Annotated[str, AfterValidator(_check_share)]
SmbSecretName = Annotated[str, AfterValidator(_check_smb_secret)]
KerberosSecretName = Annotated[str, AfterValidator(_check_kerberos_secret)]
AdminSecretName = Annotated[str, AfterValidator(_check_admin_secret)]
