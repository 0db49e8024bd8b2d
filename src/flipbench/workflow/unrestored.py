"""Studies whose bundles show that they may have left a setting changed, in an index that was rebuilt.

Such a bundle may be anyone's, and its hooks are commands, so nothing is put back until the user agrees to that.
"""

from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.inventory import Inventory
from flipbench.core.models import StoredModel, text_of
from flipbench.core.planning.plan import Plan
from flipbench.core.state.table import Table, Write
from flipbench.results.bundle import layout
from flipbench.results.bundle.layout import Bundle
from flipbench.workflow.steps.context import Originals

_PARTITION = "list/unrestored"
# An original may be a whole file's text, and a row is limited.
_MAX_CHARACTERS, _MAX_FINDINGS = 1000, 30


class _Note(StoredModel):
    findings: list[Finding]


def left_changed(bundle: Bundle, plan: Plan | None) -> list[Finding]:
    """Returns a finding for each thing that the bundle does not show to have been put back."""
    # Clean-up writes the inventory, so a bundle without one is of a study that was killed, or is still running.
    if inventory := bundle.read(layout.INVENTORY, Inventory):
        return list(inventory.not_restored.values())
    originals = bundle.read(layout.ORIGINALS, Originals)
    if not (plan and originals):
        return []
    return [
        new_finding(
            "not-restored",
            f"{name} on {target.describe()} may not be back at {text_of(value)}.",
            "Look at it, and put it back if it is not.",
        )
        for target, values in zip(plan.rig.targets, originals.root, strict=True)
        for name, value in values.items()
        if plan.rig.setting(name).outlives(target)
    ]


def note(table: Table, study_id: str, findings: list[Finding]) -> None:
    """Records what a study may have left changed. With no findings, it takes the study off the list."""
    short = [
        each.model_copy(update={"message": each.message[:_MAX_CHARACTERS], "remedy": _short_remedy(each.remedy)})
        for each in findings[:_MAX_FINDINGS]
    ]
    if short or table.get(_PARTITION, study_id):
        table.write(Write(_PARTITION, study_id, _Note(findings=short).model_dump_json() if short else None))


def noted(table: Table) -> dict[str, list[Finding]]:
    """Returns the findings of each such study, by its id."""
    return {study_id: _Note.model_validate_json(stored).findings for study_id, stored in table.query(_PARTITION)}


def _short_remedy(remedy: str) -> str:
    """Returns a remedy that fits. Half of a command would be worse than none."""
    return remedy if len(remedy) <= _MAX_CHARACTERS else "The study's report says how to put it back."
