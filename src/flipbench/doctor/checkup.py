"""The checks of one study, in the order in which it would meet each fault."""

from functools import partial

from flipbench.aws import instances, network
from flipbench.aws.zones import locate
from flipbench.core.formats.inventory import TargetFacts
from flipbench.core.planning.plan import Plan
from flipbench.core.plugins.checks import CannotCheck, NetworkLocation, TargetCheckup
from flipbench.core.plugins.target import TargetContext
from flipbench.core.study.clients import Clients
from flipbench.doctor import clients
from flipbench.doctor.checks import Checkup
from flipbench.doctor.ebs_key import check_default_ebs_key
from flipbench.workflow.engines.cloud import admission, deployment

_STUDY = "doctor"


def check_study(plan: Plan) -> Checkup:
    return _StudyChecker(plan, deployment.outputs(deployment.stack_name(), "flipbench deploy")).make()


class _StudyChecker:
    def __init__(self, plan: Plan, service: dict[str, str]) -> None:
        self._plan, self._rig, self._service = plan, plan.rig, service
        self._world = deployment.world_of(service)
        self._checkup = Checkup()
        self._facts: dict[int, TargetFacts] = {}
        # For each target, the other servers that its clients need: a name in words, an address and TCP ports.
        self._other_servers: dict[int, list[tuple[str, str, list[int]]]] = {}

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
            run("Default EBS key", check_default_ebs_key)
        return self._checkup

    def _discover(self, number: int) -> str:
        facts = self._facts[number] = self._rig.targets[number].discover(self._world, _STUDY)
        locate(self._world.aws, facts)
        return self._rig.targets[number].describe_found(facts)

    def _check_logins(self, number: int) -> None:
        target = self._rig.targets[number]
        access = TargetContext(self._world, _STUDY, number, target, self._facts[number], [], [], lambda: None)
        access.client_specs, access.all_targets = self._rig.client_specs(number), self._rig.targets
        access.all_facts = [*self._facts.values()]

        arms = [arm.settings for arm in self._plan.arms if arm.target == number]
        settings = self._rig.settings_on(number)
        chosen = [(setting, arm) for setting in settings for arm in arms if setting.name in arm]

        def check_values() -> str:
            for arm in arms:
                for name in arm:
                    self._rig.setting(name).check_arm(access, arm)
            return "Each value is one that this kind of storage can have."

        def check_settings() -> None:
            for setting in settings:
                setting.check_server(access)
            for setting, arm in chosen:
                setting.guard_original(access, arm[setting.name])

        def must_reach(name: str, address: str, ports: list[int]) -> None:
            self._other_servers.setdefault(number, []).append((name, address, ports))

        subnets, group = self._service["Subnets"].split(","), self._service["RelaySecurityGroup"]
        if any(arms):
            self._checkup.run("Settings", check_values)
        target.checks(access, TargetCheckup(self._checkup.run, check_settings, subnets, group, arms, must_reach))

    def _check_fleet(self, spec: Clients, used: list[int]) -> None:
        run, places = self._checkup.run, list[NetworkLocation]()
        found = [number for number in used if number in self._facts]

        def check_nodes() -> str:
            assert self._world.stack
            places.extend(clients.places_of_nodes(spec))
            admission.check_node_logins(self._world.stack, self._plan)
            return clients.check_nodes(spec)

        def check_launch() -> str:
            assert self._world.stack
            if found != used:
                raise CannotCheck("Their subnet depends on the target. Fix that, and run doctor again.")
            place = clients.place_of_new(self._world.stack, spec, [self._facts[number] for number in used])
            said = clients.check_launch(spec, place)
            places.append(place)
            instances.require_allowed_network(self._world.stack, place.subnet, spec.security_groups)
            return said

        if run("Clients", check_nodes if spec.nodes else check_launch) and not spec.nodes:
            assert self._world.stack
            run("Launch as the step role", partial(clients.check_launch_as_step, self._world.stack, spec, places[0]))
        if any(node.startswith("mi-") for node in spec.nodes[: spec.size]):
            self._checkup.note("Hybrid nodes", "Their network cannot be seen. Check that they reach S3 and the target.")
        needs_secret = any(self._rig.targets[number].client_secrets for number in used)
        for place in places:
            run("Clients to AWS", partial(clients.check_services, place, needs_secret))
            for number in found:
                target = self._rig.targets[number]
                if ports := target.data_ports([arm.settings for arm in self._plan.arms if arm.target == number]):
                    run(f"Clients to {target.describe()}", partial(self._check_path, place, number, ports))
                for name, address, ports in self._other_servers.get(number, []):
                    run(f"Clients to {name}", partial(network.check_path, place, None, address, ports))

    def _check_path(self, source: NetworkLocation, number: int, ports: list[int]) -> str:
        target, facts = self._rig.targets[number], self._facts[number]
        return network.check_path(source, target.network_ends(source, facts), facts.address, ports)
