import json

import click

from flipbench.cli import exits, options


@click.command("cleanup")
@options.as_json
def command(as_json: bool) -> int:
    """Put back what killed studies left on this machine. Exits with 1 if a setting is still not restored."""
    from flipbench.core.text import printable
    from flipbench.workflow.engines.local.engine import Engine
    from flipbench.workflow.steps.context import Context
    from flipbench.workflow.steps.leftovers import files_left, not_cleaned_up

    engine = Engine()
    studies, lines, all_restored = [], [], True
    for record in [*engine.recover(patient=True), *engine.remove_files_left()]:
        context = Context(engine.world(), record.id)
        standing = list(not_cleaned_up(context).values())
        findings = [*standing, *files_left(context)]
        all_restored &= not standing
        studies.append(
            {
                "id": record.id,
                "name": record.name,
                "restored": not standing,
                "findings": [finding.model_dump() for finding in findings],
            }
        )
        state = "is still not restored" if standing else "still has files" if findings else "is cleaned up"
        lines.append(f"Study {record.id} ({record.name}) {state}.")
        lines += (f"  {text}" for finding in findings for text in (finding.message, finding.remedy))
    if not all_restored:
        lines.append("Its target stays held until then. Run `flipbench cleanup` again afterwards.")
    said = "\n".join(map(printable, lines)) or "Nothing was left behind."
    click.echo(json.dumps({"studies": studies}, indent=1) if as_json else said)
    return 0 if all_restored else exits.FAILED
