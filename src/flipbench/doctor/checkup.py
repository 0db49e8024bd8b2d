"""The checks of one study, in the order in which it would meet each fault."""

from functools import partial

from flipbench.aws import network
from flipbench.aws.network import Place
from flipbench.aws.zones import locate
from flipbench.core.formats.inventory import TargetFacts
from flipbench.core.planning.plan import Plan
from flipbench.core.plugins.target import Access
from flipbench.core.study.clients import Clients
from flipbench.doctor import clients, targets
from flipbench.doctor.checks import Checkup, Unknown
from flipbench.targets.ontap import credentials
from flipbench.workflow.engines.cloud import deployment

_STUDY = "doctor"
# NFS 3 also needs the port mapper and ONTAP's mount service. Other servers choose their own port for that.
_NFS_3_PORTS = {"fsx-ontap": [111, 635], "ontap": [111, 635], "nfs": [111]}


def check_study(plan: Plan) -> Checkup:
    return _Visit(plan, deployment.outputs(deployment.stack_name(), "make deploy")).make()


class _Visit:
    def __init__(self, plan: Plan, service: dict[str, str]) -> None:
        self._plan, self._rig, self._service = plan, plan.rig, service
        self._world = deployment.world_of(service)
        self._checkup = Checkup()
        self._facts: dict[int, TargetFacts] = {}

    def make(self) -> Checkup:
        run = self._checkup.run
        for number, target in enumerate(self._rig.targets):
            if run(f"Target {target.describe()}", partial(self._discover, number)):
                self._check_logins(number)
        for number, spec in enumerate(self._rig.fleets):
            assert spec, "a study on AWS has clients"
            self._check_fleet(spec, [target for target, fleet in self._rig.sites if fleet == number])
        if launched := [spec for spec in self._rig.fleets if spec and not spec.nodes]:
            run("vCPU quota", partial(clients.check_quota, launched))
        return self._checkup

    def _discover(self, number: int) -> str:
        facts = self._facts[number] = self._rig.targets[number].discover(self._world, _STUDY)
        locate(self._world.aws, facts)
        if file_system := facts.resources.get("file_system"):
            return f"{file_system} is available, and tagged flipbench=allowed."
        return "It is known only by its address." if facts.address else "The study creates it."

    def _check_logins(self, number: int) -> None:
        run, target, facts = self._checkup.run, self._rig.targets[number], self._facts[number]
        if secret := self._smb_secret(number):
            servers = facts.ontap.smb_names if facts.ontap else [facts.address or ""]
            run("SMB secret", partial(targets.check_smb_secret, secret, servers))
        if not (facts.ontap and facts.ontap.secret):
            return
        access = Access(self._world, _STUDY, number, target, facts, [], [], lambda: None)
        if run("Admin secret", partial(targets.check_admin_secret, access)):
            for subnet in self._service["Subnets"].split(","):
                run("Relay to ONTAP", partial(self._check_relay, subnet, number, facts.ontap.secret))
            # A closed path costs no login: the password is sent only after TLS is up.
            run("ONTAP", partial(targets.check_ontap, access, self._rig.settings_on(number)))

    def _check_relay(self, subnet: str, number: int, secret: str) -> str:
        relay = network.in_subnet(subnet, [self._service["RelaySecurityGroup"]])
        login = credentials.fetch(self._world, secret)
        return targets.check_path(relay, self._rig.targets[number], self._facts[number], login.server, [login.port])

    def _check_fleet(self, spec: Clients, used: list[int]) -> None:
        run, places = self._checkup.run, list[Place]()
        found = [number for number in used if number in self._facts]

        def check_nodes() -> str:
            places.extend(clients.places_of_nodes(spec))
            return clients.check_nodes(spec)

        def check_launch() -> str:
            assert self._world.stack
            if found != used:
                raise Unknown("Their subnet depends on the target. Fix that, and run doctor again.")
            place = clients.place_of_new(self._world.stack, spec, [self._facts[number] for number in used])
            said = clients.check_launch(spec, place)
            places.append(place)
            return said

        run("Clients", check_nodes if spec.nodes else check_launch)
        if any(node.startswith("mi-") for node in spec.nodes[: spec.size]):
            self._checkup.note("Hybrid nodes", "Their network cannot be seen. Check that they reach S3 and the target.")
        for place in places:
            run("Clients to AWS", partial(clients.check_services, place, any(map(self._smb_secret, used))))
            for number in found:
                target, facts = self._rig.targets[number], self._facts[number]
                if ports := self._data_ports(number):
                    look = partial(targets.check_path, place, target, facts, facts.address, ports)
                    run(f"Clients to {target.describe()}", look)

    def _smb_secret(self, number: int) -> str:
        return str(self._rig.target_keys[number].get("smb_secret") or "")

    def _data_ports(self, number: int) -> list[int]:
        target = self._rig.targets[number]
        if target.network_protocol != "nfs":
            return [445] if target.network_protocol else []
        uses_3 = any(arm.target == number and arm.settings.get("nfs.version") == "3" for arm in self._plan.arms)
        return [*(_NFS_3_PORTS.get(target.kind, []) if uses_3 else []), 2049]
