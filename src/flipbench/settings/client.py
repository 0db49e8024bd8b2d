"""A setting of the client's own connection: the runner applies it as it connects, and reports what it got."""

from pydantic import JsonValue

from flipbench.core.formats.trials import Proof
from flipbench.core.models import Value, text_of
from flipbench.core.plugins.setting import BlockEvidence, Setting
from flipbench.core.plugins.target import Target, TargetContext
from flipbench.core.study.clients import Clients
from flipbench.targets.names import PROTOCOL_TITLES


class ClientSetting(Setting):
    on_client = True
    # What to check when the connection has another value than the one that was asked for.
    remedy: str

    @property
    def protocol(self) -> str:
        return self.name.partition(".")[0]

    def applies_to(self, target: Target) -> bool:
        return target.network_protocol == self.protocol and target.local_path is None

    def check(self, target: Target, clients: Clients | None, value: Value) -> None:
        if target.local_path is not None:
            raise ValueError(
                f"This is set while mounting, and {target.local_path} is mounted already. "
                "Remove it, or give a target that flipbench mounts."
            )
        if not self.applies_to(target):
            raise ValueError(
                f"This is for {PROTOCOL_TITLES[self.protocol]}, which {target.describe()} is not mounted with. "
                "Remove it, or move it to an arm."
            )

    def prove(self, access: TargetContext, value: Value, block: BlockEvidence) -> Proof:
        """Checks that every client's connection showed the value, both before its first trial and after its last."""
        mismatch = self._mismatch(value, block)
        who = "the client" if len(block.reports) == 1 else f"all {len(block.reports)} clients"
        evidence = mismatch or f"{text_of(value)} in the live connection of {who}, before and after the trials"
        return Proof(setting=self.name, wanted=value, proved=mismatch is None, evidence=evidence)

    def live_value(self, connection: dict[str, JsonValue], wanted: Value) -> str | None:
        """Returns what a connection showed, spelt as `wanted` is; or None if it did not show it."""
        found = connection.get(self.name)
        return text_of(found) if isinstance(found, Value) else None

    def _mismatch(self, value: Value, block: BlockEvidence) -> str | None:
        clients = sorted({client.id for client in block.clients} | set(block.reports))
        for client in clients:
            if (report := block.reports.get(client)) is None:
                return f"{client} did not report on its connection"
            for when, connection in (("before", report.before), ("after", report.after)):
                found = self.live_value(connection, value)
                if found is None:
                    return f"the connection of {client} did not show it {when} the trials"
                if found != text_of(value):
                    return f"the connection of {client} had {found} {when} the trials ({self.remedy})"
        return None if clients else "no client reported on its connection"
