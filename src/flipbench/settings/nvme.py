"""`nvme.*`: the client's NVMe/TCP controllers, proved from its kernel and from ONTAP."""

from flipbench.core import units
from flipbench.core.models import Value
from flipbench.core.plugins.setting import Setting
from flipbench.settings.block import BlockSetting
from flipbench.targets.ontap.records import OntapRecord

_MAX_QUEUES = 64


class Queues(BlockSetting):
    name = "nvme.queues"
    description = "How many I/O queues each controller has, from 1 to 64. Each is a TCP connection."
    remedy = "there is at most one for each of the client's CPUs, and ONTAP gives a host about four, so ask for fewer"
    collection = "/protocols/nvme/subsystem-controllers"
    initiator_field = "host.nqn"
    proof_field = "io_queue.count"

    def parse(self, value: Value) -> int:
        return units.parse_count(value, 1, _MAX_QUEUES)

    def objection(self, wanted: int, paths: list[OntapRecord], on_server: list[OntapRecord]) -> str | None:
        if not on_server or len(on_server) != len(paths):
            return f"ONTAP lists {len(on_server)} controllers, and the client {len(paths)}"
        # ONTAP counts the queues that are available to a controller, which may be more than the client opened.
        fewest = min(controller.number(self.proof_field) or 0 for controller in on_server)
        if fewest < wanted:
            return f"ONTAP gave a controller only {fewest} I/O queues (ask for fewer)"
        return None


SETTINGS: list[Setting] = [Queues()]
