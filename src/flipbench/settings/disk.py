"""`disk.*`: how a Linux client queues I/O for the disks that the study formats."""

from flipbench.core import units
from flipbench.core.models import Value
from flipbench.core.plugins.setting import Setting
from flipbench.core.plugins.target import Target
from flipbench.core.study.clients import Clients
from flipbench.settings.client import ClientSetting

_SCHEDULERS = ("none", "mq-deadline", "kyber", "bfq")


class IoScheduler(ClientSetting):
    name = "disk.scheduler"
    description = "The Linux I/O scheduler: none, mq-deadline, kyber or bfq."
    remedy = "look for a udev rule or a tuning service on the client"

    def parse(self, value: Value) -> str:
        return units.parse_word(units.normalize(value).replace("_", "-"), _SCHEDULERS)

    def applies_to(self, target: Target) -> bool:
        return target.formats_disks

    def check(self, target: Target, clients: Clients | None, value: Value) -> None:
        if not self.applies_to(target):
            raise ValueError(
                f"This is for disks that the study formats, and {target.describe()} has none. "
                "Remove it, or move it to an arm. In a local study, a hook can set it."
            )
        if clients and clients.os == "windows":
            raise ValueError("Windows has no choice of I/O scheduler. Remove it, or set clients.os: linux.")


SETTINGS: list[Setting] = [IoScheduler()]
