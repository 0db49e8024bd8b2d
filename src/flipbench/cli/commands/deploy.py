from pathlib import Path

import click

from flipbench.cli import exits, options
from flipbench.core.errors import BadInput


@click.command("deploy")
@options.stack
@click.option("--lab", is_flag=True, help="Deploy the lab: an FSx for ONTAP to measure, billed by the hour.")
@click.option("--vpc", metavar="ID", help="Use this VPC. By default, the stack makes its own.")
@click.option("--subnets", metavar="ID,...", help="That VPC's subnets: one in each zone that has targets.")
@click.option("--zones", metavar="ZONE,ZONE", help="The two zones of the stack's own VPC.")
@click.option("--alerts", "email", metavar="EMAIL", help="Send failures, regressions and alarms here.")
@click.option("--keep-days", metavar="DAYS", help="Expire fio's raw output after this long. 0 keeps it.")
@click.option("--tags", metavar="KEY=VALUE,...", help="Tag the stack, and all that studies create.")
@click.option("--boundary", metavar="ARN", help="Give every role this permissions boundary.")
@click.option("--old-bucket", metavar="NAME", help="Let the service read an earlier stack's bundles.")
@click.option("--lambda-memory", metavar="MB", help="Cap each function's memory.")
@click.option("--max-cost-usd", metavar="USD", help="The most that a study may spend. At first, 250.")
@click.option("--max-running", metavar="N", help="The most studies that run at once. At first, 10.")
@click.option("--node-servers", metavar="HOST,...", help="Servers that Windows nodes may log in to as themselves.")
@click.option("--print-template", is_flag=True, help="Print the CloudFormation template, and deploy nothing.")
@click.option(
    "--build",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write the files that the template needs to this new folder, and deploy nothing.",
)
@options.yes
def command(stack: str, lab: bool, print_template: bool, build: Path | None, yes: bool, **choices: str | None) -> int:
    """Create or update the service in your AWS account.

    It shows the changes, and asks. Choices that you leave out stay as they were, and `none` takes away --alerts,
    --tags, --boundary, --old-bucket or --node-servers.
    """
    from flipbench.cli.consent import asker, say
    from flipbench.deployment import deploying, packaging
    from flipbench.deployment.options import DEFAULT_NAME, Options

    given = Options.read({"name": stack, **choices}.get)
    if any(choices.values()) and (print_template or build):
        raise click.UsageError("This deploys nothing. Give your choices as the template's parameters.")
    if lab and (build or any(choices.values())):
        raise click.UsageError("The lab follows the service's choices. Give them to `flipbench deploy` without --lab.")
    if build:
        _build(build)
    if print_template:
        click.echo(packaging.template_text("lab" if lab else "service"), nl=False)
    if build or print_template:
        return 0

    ask = asker(yes)
    try:
        service = deploying.deploy_lab(stack, say, ask) if lab else deploying.deploy(given, say, ask)
    except deploying.Declined as declined:
        say(str(declined))
        return exits.CANCELLED
    except KeyboardInterrupt:
        say("\nStopped. CloudFormation goes on with what it was given; run the command again to finish.")
        return exits.CANCELLED
    say(f"Deployed. Next: {'flipbench init smb-encryption --lab' if lab else 'flipbench live-test'}")
    click.echo(f"export FLIPBENCH_API={service['ApiUrl']}")
    if stack != DEFAULT_NAME:
        click.echo(f"export FLIPBENCH_STACK={stack}")
    return 0


def _build(folder: Path) -> None:
    from flipbench.aws import sdk
    from flipbench.cli.consent import say
    from flipbench.deployment import uploads

    if folder.exists() and any(folder.iterdir()):
        raise BadInput("--build", f"{folder} is not empty. Give a new folder.")
    if not (region := sdk.session().region_name):
        raise BadInput("--build", "The package holds one region's FSx certificates. Set AWS_REGION.")
    uploads.build(folder, region, None, say)
    say(f"Wrote {folder / uploads.FUNCTIONS} and {folder / uploads.ASSETS}.")
