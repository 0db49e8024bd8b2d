"""Gives the lab a workgroup SMB server, a user and a share, through the relay. Running it again does no harm."""

import json
import time
from collections.abc import Callable, Mapping

from flipbench.core.errors import FlipbenchError
from flipbench.core.plugins.target_registry import parse_target
from flipbench.core.world import World
from flipbench.targets.ontap import workgroup
from flipbench.targets.ontap.logins import Postponed
from flipbench.targets.ontap.rest import Api

_PATIENCE_SECONDS = 600


def add_smb_server(world: World, lab: Mapping[str, str], say: Callable[[str], object]) -> None:
    """Gives the lab's SVM an SMB server, waiting until ONTAP can be asked. `lab` is the lab stack's outputs."""
    until = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < until:
        try:
            return _add(world, lab)
        except Postponed as postponed:
            say(str(postponed))
            time.sleep(postponed.seconds)
    raise FlipbenchError("The lab's SMB server is not ready yet. Run `flipbench deploy --lab` again.")


def _add(world: World, lab: Mapping[str, str]) -> None:
    target = parse_target({"kind": "fsx-ontap", "volume": lab["SmbVolume"], "admin_secret": lab["AdminSecret"]})
    facts = target.discover(world, "lab")
    assert facts.ontap
    api, svm_uuid = Api(world, facts.ontap), facts.ontap.svm_uuid
    api.log_in()
    user = json.loads(world.aws("secretsmanager").get_secret_value(SecretId=lab["SmbSecret"])["SecretString"])
    workgroup.add_server(api, svm_uuid, user)
    workgroup.create_once(api, svm_uuid, "/protocols/cifs/shares", {"name": lab["Share"], "path": facts.path})
