"""The Kerberos login in a secret. The runner and `doctor` read it alike, and no message quotes any part of it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from flipbench_runner import RunnerError
from flipbench_runner.secret import normalize_host, parse_secret

KEYS = ("username", "password", "realm", "kdc")
_PORT = 88
_NAME = r"[A-Za-z0-9][A-Za-z0-9._-]*"


@dataclass
class KerberosLogin:
    username: str
    password: str = field(repr=False)
    realm: str
    kdc: str
    kdc_port: int

    @property
    def principal(self) -> str:
        return f"{self.username}@{self.realm}"


def parse_kerberos_secret(name: str, content: str | bytes | None) -> KerberosLogin:
    """Returns the login. The user may be written as `bench`, `CORP\\bench` or `bench@corp.example.com`."""
    secret = parse_secret(name, content, KEYS)
    # Directories show their domain in small letters, and its realm is the same in capitals.
    realm = normalize_host(secret["realm"]).upper()
    if not re.fullmatch(_NAME, realm):
        raise RunnerError(f"`realm` in the secret {name} is not a realm's name. Write it like CORP.EXAMPLE.COM.")
    kdc = re.fullmatch(rf"({_NAME})(?::(\d{{1,5}}))?", normalize_host(secret["kdc"]))
    if not kdc:
        raise RunnerError(f"`kdc` in the secret {name} is not one host name or IPv4 address. Write it like 10.0.0.10.")
    username, _, suffix = secret["username"].strip().rpartition("\\")[2].partition("@")
    if not username or suffix.upper() not in ("", realm):
        raise RunnerError(f"`username` in the secret {name} is not a user of its `realm`. Write the logon name alone.")
    return KerberosLogin(username, secret["password"], realm, kdc[1], int(kdc[2] or _PORT))
