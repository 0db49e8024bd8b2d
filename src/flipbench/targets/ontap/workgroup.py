"""Gives an SVM that is in no domain an SMB server, and a user who can log in to it."""

from collections.abc import Mapping

from pydantic import JsonValue

from flipbench.targets.ontap.logins import Postponed
from flipbench.targets.ontap.rest import POLL_SECONDS, Api


def add_server(api: Api, svm_uuid: str, user: Mapping[str, str]) -> None:
    """Creates the server and the user of an SMB secret, whose `domain` is the server's own name."""
    create_once(api, svm_uuid, "/protocols/cifs/services", {"name": user["domain"], "workgroup": "WORKGROUP"})
    login: dict[str, JsonValue] = {"name": f"{user['domain']}\\{user['username']}", "password": user["password"]}
    create_once(api, svm_uuid, "/protocols/cifs/local-users", login)


def create_once(api: Api, svm_uuid: str, path: str, fields: Mapping[str, JsonValue]) -> None:
    """Adds a record to a collection, unless the SVM has one of that name. Raises Postponed until it is there."""
    svm = {"svm.uuid": svm_uuid}
    # In this order, so that a job that ends between the two looks is seen by one of them.
    busy = api.is_changing(path)
    exists = any(found.text("name") == fields["name"] for found in api.find(path, "name", where=svm))
    if busy or (not exists and api.change("POST", path, {**svm, **fields})):
        raise Postponed(f"ONTAP is still creating {fields['name']}.", POLL_SECONDS)
