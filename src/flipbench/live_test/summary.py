"""The live test's summary, as a page of Markdown with no account, resource or host in it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from flipbench.core.text import printable
from flipbench.core.version import VERSION
from flipbench.live_test.stages import LiveCheck
from flipbench.support.redaction import text_hider


def summary_page(checks: Sequence[LiveCheck], service: Mapping[str, str], region: str) -> str:
    hide = text_hider([{"bucket": service["Bucket"]}])
    counts = Counter(check.outcome for check in checks)
    lines = [
        f"# flipbench {VERSION} live test: {'failed' if counts['failed'] else 'passed'}",
        "",
        f"In {region}: {counts['passed']} checks passed, {counts['failed']} failed, and "
        f"{counts['not reached']} were not reached.",
        "",
        "| Stage | Check | Outcome | What was seen |",
        "|---|---|---|---|",
        *(f"| {check.stage} | {check.claim} | {check.outcome} | {_cell(hide(check.detail))} |" for check in checks),
    ]
    return "\n".join(lines)


def _cell(text: str) -> str:
    """Keeps a client's or a service's words as text, on one line."""
    return re.sub(r"([\\|<\[*_])", r"\\\1", printable(" ".join(text.split())))
