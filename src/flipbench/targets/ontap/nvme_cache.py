"""Whether a file system really has the NVMe read cache that AWS's table gives it. Some have none."""

from flipbench.core.plugins.target import TargetContext
from flipbench.targets.ontap.rest import OntapRefused, connect

EXTERNAL_CACHE = "/private/cli/system/node/external-cache"


def note_nvme_cache(access: TargetContext) -> None:
    """Notes whether any node has it on. An account that may not look, such as an SVM's, leaves that unknown."""
    try:
        nodes = connect(access).find(EXTERNAL_CACHE, "is_enabled")
    except OntapRefused:
        return
    is_on = any(node.get("is_enabled") is True for node in nodes)
    access.facts.capacities["nvme_cache"] = int(is_on)
    access.facts.environment["NVMe cache before the study"] = "on" if is_on else "none, or off"
