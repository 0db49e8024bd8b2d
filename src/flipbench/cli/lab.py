"""Points an example at the lab stack. The text is edited in place, so that its comments stay."""

import re

from flipbench.core.errors import BadInput
from flipbench.workflow.engines.cloud import deployment


def lab_outputs() -> dict[str, str]:
    return deployment.outputs(f"{deployment.stack_name()}-lab", "flipbench deploy --lab")


def fill_lab_ids(text: str) -> str:
    if not re.search(r"\bvolume: *fsvol-", text):
        raise BadInput("--lab", "This example does not use FSx for ONTAP. Choose one that does, or leave --lab out.")
    lab = lab_outputs()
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
