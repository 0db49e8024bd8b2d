"""Purges a deleted scratch volume from ONTAP's recovery queue, where it would hold its SSD for 12 hours or more."""

import re

from flipbench.core.errors import FlipbenchError, Transient
from flipbench.core.formats.findings import new_finding
from flipbench.core.plugins.target import TargetContext
from flipbench.targets.ontap.rest import POLL_SECONDS, connect, facts_of

_QUEUE = "/private/cli/volume/recovery-queue"
# Keys of `OntapFacts.updates`: when the volume's deletion was asked for, and when its purge was first tried.
_DELETED, _PURGING = "scratch deleted", "scratch purging"
_PATIENCE_SECONDS = 360


def expect_queued(access: TargetContext) -> None:
    """Notes, before the volume is deleted, that it will have to be purged."""
    facts = facts_of(access)
    if _DELETED not in facts.updates:
        facts.updates[_DELETED] = access.world.now()
        access.save()


def purge(access: TargetContext, volume_name: str) -> float:
    """Purges the volume, once it is deleted. Returns the seconds until the next look, or 0 when done.

    ONTAP empties the queue by itself in the end, so a purge that fails is a finding and no more.
    """
    updates, now = facts_of(access).updates, access.world.now()
    if _DELETED not in updates:
        return 0
    if not facts_of(access).secret:
        _report_queued(access, volume_name, "Only a study with target.admin_secret can purge it.")
        del updates[_DELETED]
        return 0
    in_time = now < updates.setdefault(_PURGING, now) + _PATIENCE_SECONDS
    try:
        if _purge_entries(access, volume_name):
            raise Transient("ONTAP has not finished purging it.")
    except (Transient, FlipbenchError) as error:
        if isinstance(error, Transient) and in_time:
            return POLL_SECONDS
        _report_queued(access, volume_name, str(error))
    del updates[_DELETED], updates[_PURGING]
    return 0


def _purge_entries(access: TargetContext, volume_name: str) -> bool:
    """Asks for the volume's entries to be purged, and returns whether that is still going on."""
    api, svm = connect(access), facts_of(access).svm_name
    # A running purge is listed as the deletion of the queued volume.
    if api.is_changing(_QUEUE) or api.has_job(f"*Delete {volume_name}_*"):
        return True
    unfinished = False
    for entry in api.find(_QUEUE, "vserver", "volume"):
        # The queued name has a number added. A purge cannot be undone, so nothing else may match.
        if entry.text("vserver") == svm and re.fullmatch(rf"{re.escape(volume_name)}_\d+", entry.text("volume")):
            job = api.change("POST", f"{_QUEUE}/purge", {"vserver": svm, "volume": entry.text("volume")})
            unfinished |= job is not None
    return unfinished


def _report_queued(access: TargetContext, volume_name: str, reason: str) -> None:
    message = f"The deleted volume {volume_name} may hold SSD in ONTAP's recovery queue for 12 hours or more. {reason}"
    remedy = "To free it sooner, run `volume recovery-queue show` and `volume recovery-queue purge` as fsxadmin."
    access.facts.findings.append(new_finding("files-left", message, remedy))
