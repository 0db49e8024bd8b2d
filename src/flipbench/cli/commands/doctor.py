from pathlib import Path

import click

from flipbench.cli import options
from flipbench.cli.exits import FAILED


@click.command("doctor")
@options.study
@options.as_json
def command(study: Path, as_json: bool) -> None:
    """Check for what would break a study, and print the fixes.

    For a study on AWS, it looks with your own profile at the stack that FLIPBENCH_STACK names (by default
    `flipbench`): routes, security groups, secrets, tags, the ONTAP version and the vCPU quota.
    """
    from flipbench.core.planning.build import THIS_PLATFORM, make_plan
    from flipbench.core.text import printable
    from flipbench.doctor.checks import Check, Checkup
    from flipbench.loading.study_file import load_study
    from flipbench.workflow.engines.local.preflight import preflight

    with load_study(study) as loaded:
        plan = make_plan(loaded, THIS_PLATFORM)
        if plan.rig.remote:
            from flipbench.doctor.checkup import check_study
            from flipbench.workflow.engines.cloud.admission import plan_for_aws

            checkup = check_study(plan_for_aws(loaded))
        else:
            preflight(loaded, plan)
            said = "fio is installed, and each folder is writable and has room."
            if any(target.server_to_mount for target in plan.rig.targets):
                said = "fio and the mount helpers are installed, and this user may mount. No server was tried."
            lacks = dict.fromkeys(target.missing_local_requirement() for target in plan.rig.targets)
            failed = [Check(subject="Secret", status="failed", message=lack) for lack in lacks if lack]
            checkup = Checkup(checks=[Check(subject="This machine", status="ok", message=said), *failed])
    if as_json:
        click.echo(checkup.model_dump_json(indent=1))
    else:
        for check in checkup.checks:
            status = click.style(f"{check.status:<8}", fg={"ok": "green", "failed": "red"}.get(check.status, "yellow"))
            lines = map(printable, f"{check.subject}: {check.message}".split("\n"))
            click.echo(status + "\n          ".join(lines))
    if checkup.failed:
        raise click.exceptions.Exit(FAILED)
