"""Points an example at the lab stack. The text is edited in place, so that its other comments stay."""

import re
from collections.abc import Mapping

from flipbench.core.errors import BadInput
from flipbench.workflow.engines.cloud import deployment

# The comment in an example's target that says how to use an existing volume.
_HOW_TO = re.compile(r"^  # For a file system that you have.*\n(  #.*\n)*", re.MULTILINE)


def lab_outputs() -> dict[str, str]:
    return deployment.outputs(f"{deployment.stack_name()}-lab", "flipbench deploy --lab")


def fill_lab_ids(text: str) -> str:
    text = _on_existing_volume(text)
    if re.search(r"^[^#\n]*[ {]throughput_capacity:", text, re.MULTILINE):
        raise BadInput("--lab", "This example compares file systems that it creates. Leave --lab out.")
    if not re.search(r"^[^#\n]*\bvolume: *fsvol-", text, re.MULTILINE):
        raise BadInput("--lab", "This example does not use FSx for ONTAP. Choose one that does, or leave --lab out.")
    return _with_ids(text, lab_outputs())


def _on_existing_volume(text: str) -> str:
    """Turns an example that creates its file system, and says how not to, into one on a scratch volume."""
    if not _HOW_TO.search(text):
        return text
    keys = ["volume: fsvol-0", "scratch: true", "admin_secret: flipbench/ontap"]
    text, resized = re.subn(r"target: \{(throughput_capacity: \[.*\])\}\n +settings: \{", r"settings: {fsx.\1, ", text)
    if resized:
        keys.append("accept_slow_changes: true           # a failover for each size, and up to 6 hours between them")
    text = _HOW_TO.sub("".join(f"  {key}\n" for key in keys), text)
    text = re.sub(
        r"^  (throughput_capacity|ssd_iops):.*\n| +# a file system of each size.*", "", text, flags=re.MULTILINE
    )
    text = text.replace("\n  protocol: smb\n", "\n  protocol: smb\n  smb_secret: flipbench/smb\n")
    return text.replace("{protocol: smb}", "{protocol: smb, smb_secret: flipbench/smb}")


def _with_ids(text: str, lab: Mapping[str, str]) -> str:
    only_smb = set(re.findall(r"^[^#\n]*\bprotocol: *(\w+)", text, re.MULTILINE)) == {"smb"}
    values = {
        "volume": lab["SmbVolume" if only_smb else "NfsVolume"],
        "share": lab["Share"],
        "admin_secret": lab["AdminSecret"],
        "smb_secret": lab["SmbSecret"],
    }
    for key, value in values.items():
        text = re.sub(rf"^([^#\n]*?\b{key}: *)[^\s,}}]+", rf"\g<1>{value}", text, flags=re.MULTILINE)
    return text
