"""SMB settings. They reach only new sessions, so each is proved from a session that began within the block.

A setting that is off must show as off: a client that signs anyway would make signing look free. The one excuse is
that the arm itself asks for it in another way.
"""

from flipbench.core import units
from flipbench.core.errors import FlipbenchError, describe
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.inventory import OntapFacts
from flipbench.core.models import Value, text_of
from flipbench.core.plugins.setting import BlockEvidence
from flipbench.core.plugins.target import Target, TargetContext
from flipbench.settings.ontap.field import FieldSetting, reported_addresses
from flipbench.targets.ontap.connections import (
    SLACK_SECONDS,
    OntapSession,
    Reach,
    others_sessions,
    plain_address,
    smb_sessions,
)
from flipbench.targets.ontap.keys import OntapKeys
from flipbench.targets.ontap.rest import connect, facts_of, part

_ENCRYPTING = ("ontap.smb_encryption", "ontap.share_encryption", "smb.encryption")
Asked = dict[str, Value]


class SessionSetting(FieldSetting):
    reach: Reach = "smb"
    protocol = "smb"
    needs_reconnect = True
    # The command and option that change it by hand.
    by_hand: tuple[str, str]

    def path(self, facts: OntapFacts) -> str:
        return f"/protocols/cifs/services/{facts.svm_uuid}"

    def command(self, facts: OntapFacts, value: Value) -> str:
        return f"{self.by_hand[0]} -vserver {facts.svm_name} {self.by_hand[1]} {text_of(value)}"

    def shows(self, session: OntapSession, value: Value, asked: Asked) -> bool:
        raise NotImplementedError

    def shown(self, access: TargetContext, value: Value, block: BlockEvidence) -> tuple[bool, str]:
        facts = facts_of(access)
        sessions = smb_sessions(connect(access), facts.svm_uuid)
        block_seconds = access.world.now() - block.sent_at
        seen = []
        for client in block.clients:
            addresses = {plain_address(a) for a in (client.address, *reported_addresses(block, client.id)) if a}
            own = [_under_load(session, block, client.id) for session in sessions if session.address in addresses]
            own = [s for s in own if facts.volume_name in s.volumes] or [s for s in own if not s.volumes]
            fresh = [s for s in own if s.age_seconds is not None and s.age_seconds <= block_seconds + SLACK_SECONDS]
            if not fresh:
                what = "only a session from before the block" if own else "no session"
                return False, f"ONTAP shows {what} from {client.address or client.id}"
            # An older session that was in use meanwhile may have carried the trials.
            for session in own:
                in_use = session in fresh or session.idle_seconds < block_seconds
                if in_use and not self.shows(session, value, block.settings):
                    return False, f"but the session from {_in_words(session)}"
            seen.append(fresh[0])
        more = f", and {len(seen) - 1} more clients agree" if len(seen) > 1 else ""
        return (True, f"a new session from {_in_words(seen[0])}{more}") if seen else (False, "there is no client")


class Requirement(SessionSetting):
    """A protection that the server can require. A session that begins while it is off stays without it."""

    protection: str

    def protects(self, session: OntapSession) -> bool:
        return _is_encrypted(session)

    def guard_original(self, access: TargetContext, value: Value) -> None:
        if not value and not _may_weaken(access) and self.outlives(access.target) and self.read(access):
            raise FlipbenchError(
                f"The server requires {self.protection}, and {self.name}: false would turn that off. Whoever connects "
                "meanwhile keeps a session without it. Use an SVM or share that does not require it, or set "
                "target.accept_weaker_security: true."
            )

    def after_restoring(self, access: TargetContext, original: Value, since: float) -> list[Finding]:
        if not original or not _may_weaken(access):
            return []
        svm, longest_seconds = facts_of(access).svm_name, access.world.now() - since + SLACK_SECONDS
        try:
            sessions = others_sessions(access, self.reach)
        except Exception as error:
            message = f"Sessions that began during the study may lack {self.protection}. {describe(error)}"
            return [new_finding("weak-session", message, f"On ONTAP, run: vserver cifs session show -vserver {svm}")]
        weak = [s for s in sessions if not self.protects(s) and (s.age_seconds or 0) <= longest_seconds]
        if not weak:
            return []
        listed = ", ".join(f"{session.address} (session {session.identifier})" for session in weak)
        message = f"These clients connected during the study, and are still without {self.protection}: {listed}."
        remedy = f"On ONTAP, run for each: vserver cifs session close -node * -vserver {svm} -session-id ID"
        return [new_finding("weak-session", message, remedy)]


class SvmEncryption(Requirement):
    protection = "SMB encryption"
    name = "ontap.smb_encryption"
    description = "Require SMB encryption on the whole SVM."
    field = "security.smb_encryption"
    by_hand = ("vserver cifs security modify", "-is-smb-encryption-required")

    def protects(self, session: OntapSession) -> bool:
        return session.encryption == "encrypted"

    def shows(self, session: OntapSession, value: Value, asked: Asked) -> bool:
        if value:
            return session.encryption == "encrypted"
        return session.encryption == "unencrypted" or _any_on(asked, *_ENCRYPTING)


class ShareEncryption(Requirement):
    protection = "SMB encryption on the share"
    name = "ontap.share_encryption"
    description = "Require SMB encryption on the share."
    field = "encryption"
    reach: Reach = "volume"

    def path(self, facts: OntapFacts) -> str:
        return f"/protocols/cifs/shares/{facts.svm_uuid}/{part(facts.share or '')}"

    def command(self, facts: OntapFacts, value: Value) -> str:
        share = f'-vserver {facts.svm_name} -share-name "{facts.share}"'
        return f"vserver cifs share properties {'add' if value else 'remove'} {share} -share-properties encrypt-data"

    def shows(self, session: OntapSession, value: Value, asked: Asked) -> bool:
        if value:
            return _is_encrypted(session)
        return session.encryption == "unencrypted" or _any_on(asked, *_ENCRYPTING)


class Signing(Requirement):
    protection = "SMB signing"
    name = "ontap.smb_signing"
    description = "Require SMB signing on the whole SVM."
    field = "security.smb_signing"
    by_hand = ("vserver cifs security modify", "-is-signing-required")

    def protects(self, session: OntapSession) -> bool:
        return session.signed or session.encryption == "encrypted"

    def shows(self, session: OntapSession, value: Value, asked: Asked) -> bool:
        # Encryption takes the place of signing, and ONTAP then reports the session as unsigned.
        if _is_encrypted(session):
            return _any_on(asked, *_ENCRYPTING)
        return session.signed == value or (session.signed and _any_on(asked, "smb.signing"))


class Multichannel(SessionSetting):
    name = "ontap.smb_multichannel"
    description = "Let an SMB session use several connections."
    field = "options.multichannel"
    since = "9.10"
    by_hand = ("set advanced; vserver cifs options modify", "-is-multichannel-enabled")

    def notice(self, target: Target) -> str:
        return f"{self.name}: Linux clients use it only if the study also sets smb.multichannel: true."

    def shows(self, session: OntapSession, value: Value, asked: Asked) -> bool:
        declined = asked.get("smb.multichannel") is False or asked.get("smb.connections") == 1
        return (session.connections > 1) == (value and not declined)


class LargeMtu(SessionSetting):
    name = "ontap.smb_large_mtu"
    description = "Allow SMB reads and writes of up to 1 MiB."
    field = "options.large_mtu"
    since = "9.10"
    by_hand = ("set advanced; vserver cifs options modify", "-is-large-mtu-enabled")

    def shows(self, session: OntapSession, value: Value, asked: Asked) -> bool:
        return session.large_mtu == value


class Credits(SessionSetting):
    name = "ontap.smb_credits"
    description = "The most requests that one SMB connection may have under way, from 2 to 8192."
    field = "options.smb_credits"
    since = "9.10"
    by_hand = ("set advanced; vserver cifs options modify", "-max-credits")

    def parse(self, value: Value) -> int:
        return units.parse_count(value, 2, 8192)

    def shows(self, session: OntapSession, value: Value, asked: Asked) -> bool:
        """Returns True for any session that began after the change, since ONTAP does not list a session's credits."""
        return True


def _under_load(session: OntapSession, block: BlockEvidence, client: str) -> OntapSession:
    """Returns the session with the connections that it had under load.

    ONTAP is asked after the block, by when an idle Windows client has dropped its extra channels. The runner counts
    them right after the last trial, while it keeps some I/O going.
    """
    report = block.reports.get(client)
    counted = report.after.get("smb.connections") if report else None
    if isinstance(counted, int) and counted > session.connections:
        return session._replace(connections=counted)
    return session


def _may_weaken(access: TargetContext) -> bool:
    assert isinstance(access.target, OntapKeys)
    return access.target.accept_weaker_security


def _any_on(asked: Asked, *names: str) -> bool:
    return any(asked.get(name) is True for name in names)


def _is_encrypted(session: OntapSession) -> bool:
    return session.encryption in ("encrypted", "partially_encrypted")


def _in_words(session: OntapSession) -> str:
    plural = "" if session.connections == 1 else "s"
    return (
        f"{session.address} is {session.encryption.replace('_', ' ')} and {'' if session.signed else 'un'}signed, "
        f"with {session.connections} connection{plural} and large MTU "
        f"{'on' if session.large_mtu else 'off'} ({session.dialect}, {session.authentication})"
    )
