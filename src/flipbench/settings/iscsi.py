"""`iscsi.*`: the client's iSCSI sessions, proved from its kernel and from ONTAP."""

from collections import Counter

from flipbench.core import units
from flipbench.core.models import Value
from flipbench.core.plugins.setting import Setting
from flipbench.settings.block import BlockSetting
from flipbench.targets.ontap.records import OntapRecord

_MAX_SESSIONS = 16
# With fewer requests than this for each session, one may be idle by chance.
_TELLING_REQUESTS = 100


class Sessions(BlockSetting):
    name = "iscsi.sessions"
    description = "How many sessions the client opens to each of the server's addresses, from 1 to 16."
    remedy = "check that the server allows that many sessions"
    collection = "/protocols/san/iscsi/sessions"
    initiator_field = "initiator.name"
    proof_field = "target_portal_group"

    def parse(self, value: Value) -> int:
        return units.parse_count(value, 1, _MAX_SESSIONS)

    def objection(self, wanted: int, paths: list[OntapRecord], on_server: list[OntapRecord]) -> str | None:
        # Each of ONTAP's interfaces is a portal group of its own.
        counts = sorted(Counter(session.text(self.proof_field) for session in on_server).values())
        addresses = {path.text("address") for path in paths}
        if not counts or counts != [wanted] * len(addresses):
            listed = " and ".join(map(str, counts)) or "no"
            return (
                f"ONTAP lists {listed} sessions, where there should be {wanted} at each of {len(addresses)} addresses"
            )
        carrying = sum(path.get("carried") is True for path in paths)
        requests = sum(path.number("requests") or 0 for path in paths)
        if carrying < wanted and requests >= _TELLING_REQUESTS * wanted:
            return f"only {carrying} of the sessions carried I/O (check the node's multipath policy)"
        return None


SETTINGS: list[Setting] = [Sessions()]
