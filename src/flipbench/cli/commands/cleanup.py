import json

import click

from flipbench.cli import completion, exits, options


@click.command("cleanup")
@click.argument("study_ids", nargs=-1, metavar="[ID]...", shell_complete=completion.study_ids)
@options.yes
@options.as_json
def command(study_ids: tuple[str, ...], yes: bool, as_json: bool) -> int:
    """Put back what killed studies left on this machine. Exits with 1 if a setting is still not restored.

    A study that `reindex` entered is put back only if its ID is given. It first shows what that would do, and asks.
    """
    from flipbench.cli.consent import agree_to_bundle
    from flipbench.core.text import printable
    from flipbench.workflow import unrestored
    from flipbench.workflow.engines.local.engine import Engine
    from flipbench.workflow.engines.local.reopening import reopen
    from flipbench.workflow.steps.context import Context
    from flipbench.workflow.steps.leftovers import files_left, not_cleaned_up

    engine = Engine()
    for study_id in study_ids:
        reopen(engine, study_id, lambda side_effects: agree_to_bundle("Cleaning it up", side_effects, yes))
    studies, lines, all_restored = [], [], True
    tried, reindexed = [*engine.recover(patient=True), *engine.remove_files_left()], unrestored.noted(engine.table)
    for record in [*tried, *map(engine.index.get_or_stand_in, reindexed)]:
        context = Context(engine.world(), record.id)
        standing = reindexed.get(record.id) or list(not_cleaned_up(context).values())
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
        if record.id in reindexed:
            lines.append(
                f"  This is known only from its bundle. If it ran here, `flipbench cleanup {record.id}` puts it back "
                f"with the commands in {record.bundle}. Otherwise: flipbench delete {record.id} --force"
            )
    if any(not study["restored"] and study["id"] not in reindexed for study in studies):
        lines.append("Its target stays held until then. Run `flipbench cleanup` again afterwards.")
    said = "\n".join(map(printable, lines)) or "Nothing was left behind."
    click.echo(json.dumps({"studies": studies}, indent=1) if as_json else said)
    return 0 if all_restored else exits.FAILED
