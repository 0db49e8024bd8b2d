"""The logins of a file system that a study creates. They are kept in Secrets Manager, and go with it."""

import json
import secrets
from typing import Literal, get_args

from flipbench.aws.sdk import error_code
from flipbench.aws.tags import GENERATED_PREFIX
from flipbench.core.plugins.target import TargetContext
from flipbench.targets import creation, fsx_creation
from flipbench.targets.secrets import read_secret

Login = Literal["admin", "smb"]
# Each secret's `server`. They are stored before the file system has an id, and no study file can name them.
SERVER = "new-file-system"
_USERS = {"admin": {"username": "fsxadmin"}, "smb": {"username": "bench", "domain": "FLIPBENCH"}}


def secret_name(access: TargetContext, login: Login) -> str:
    stack, number = creation.stack_of(access.world).name, fsx_creation.first_user(access).number
    return f"{GENERATED_PREFIX}/{stack}/{access.study}/{number}/{login}"


def generate(access: TargetContext, login: Login) -> str:
    """Stores a login with a new password, unless it is stored already. Returns the password."""
    # ONTAP wants a capital, a small letter and a digit.
    password = f"Fb1{secrets.token_hex(16)}"
    try:
        access.world.aws("secretsmanager").create_secret(
            Name=secret_name(access, login),
            SecretString=json.dumps(_USERS[login] | {"password": password, "server": SERVER}),
            Tags=creation.tags(access),
        )
    except Exception as error:
        if error_code(error) != "ResourceExistsException":
            raise
        return read(access, login)["password"]
    return password


def read(access: TargetContext, login: Login) -> dict[str, str]:
    return dict(json.loads(read_secret(access.world.aws, secret_name(access, login)).content))


def delete_all(access: TargetContext) -> None:
    manager = access.world.aws("secretsmanager")
    for login in get_args(Login):
        try:
            manager.delete_secret(SecretId=secret_name(access, login), ForceDeleteWithoutRecovery=True)
        except Exception as error:
            if error_code(error) != "ResourceNotFoundException":
                raise
