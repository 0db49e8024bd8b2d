"""An SVM's iSCSI or NVMe service, and the addresses at which clients reach it."""

from typing import Literal, NamedTuple

from flipbench.core.errors import FlipbenchError
from flipbench.core.plugins.target import TargetContext
from flipbench.targets.ontap.rest import Api, facts_of

BlockProtocol = Literal["iscsi", "nvme"]


class _Service(NamedTuple):
    # Its name for people, its path, its name among an interface's services, and its word in ONTAP's commands.
    title: str
    path: str
    on_interface: str
    command: str


_SERVICES: dict[BlockProtocol, _Service] = {
    "iscsi": _Service("iSCSI", "/protocols/san/iscsi/services", "data_iscsi", "iscsi"),
    "nvme": _Service("NVMe/TCP", "/protocols/nvme/services", "data_nvme_tcp", "nvme"),
}


class Portals(NamedTuple):
    # Each address, and the node that it is on.
    nodes: dict[str, str]
    iscsi_target: str

    def addresses_for(self, owner: str, reporting: list[str]) -> list[str]:
        """Returns the addresses that lead to a device, those of its own node first.

        Only that node's HA pair serves it. `reporting` names the pair, where ONTAP does.
        """
        nodes = set(self.nodes.values())
        pair = set(reporting)
        if not pair:
            pair = {owner} if len(nodes) > 2 else nodes
        addresses = [address for address, node in self.nodes.items() if node in pair] or list(self.nodes)
        return sorted(addresses, key=lambda address: (self.nodes[address] != owner, address))


def look_up(api: Api, access: TargetContext, protocol: BlockProtocol) -> Portals:
    """Returns where the SVM serves the protocol. Raises FlipbenchError, with the fix, if it does not."""
    facts, service = facts_of(access), _SERVICES[protocol]
    svm = {"svm.name": facts.svm_name}
    fields = ("enabled", "target.name") if protocol == "iscsi" else ("enabled",)
    found = api.find(service.path, *fields, where=svm)
    if not found or found[0].get("enabled") is not True:
        fix = "modify" if found else "create"
        raise FlipbenchError(
            f"The SVM {facts.svm_name} does not serve {service.title}. On ONTAP, run: "
            f"vserver {service.command} {fix} -vserver {facts.svm_name} -status-admin up"
        )
    where = svm | {"services": service.on_interface, "state": "up"}
    nodes = {
        interface.text("ip.address"): interface.text("location.node.name")
        for interface in api.find("/network/ip/interfaces", "ip.address", "location.node.name", where=where)
        if ":" not in interface.text("ip.address")
    }
    if not nodes:
        raise FlipbenchError(
            f"The SVM {facts.svm_name} has no IPv4 interface that is up and serves {service.title}. Create one."
        )
    if facts.portals:
        if not nodes.keys() & facts.portals:
            raise FlipbenchError(
                f"The SVM {facts.svm_name} serves {service.title} at {', '.join(nodes)}, and not at "
                f"{', '.join(facts.portals)}. Correct or remove target.server, or bring that interface up."
            )
        nodes = {address: node for address, node in nodes.items() if address in facts.portals}
    return Portals(nodes, found[0].text("target.name"))


def check_service(api: Api, access: TargetContext, protocol: BlockProtocol) -> str:
    """Returns, in words, where the SVM serves the protocol, and notes that as the target's address."""
    addresses = sorted(look_up(api, access, protocol).nodes)
    access.facts.address = addresses[0]
    return f"{facts_of(access).svm_name} serves {_SERVICES[protocol].title} at {', '.join(addresses)}."
