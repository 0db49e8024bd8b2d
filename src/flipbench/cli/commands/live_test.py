import click

from flipbench.cli import exits, options

_STAGES = ("api", "linux", "cancel", "windows", "s3", "fsx", "lab")


@click.command("live-test")
@options.stack
@click.option("--only", multiple=True, type=click.Choice(_STAGES), help="Run only this stage. It can be repeated.")
@options.yes
def command(stack: str, only: tuple[str, ...], yes: bool) -> int:
    """Prove the deployed service with small real studies, and print a summary for a bug report.

    It gives its cost first, and asks. Each stage passes or fails, and the rest go on.
    """
    from flipbench.aws import sdk
    from flipbench.cli.consent import asker, say
    from flipbench.deployment import account, stacks
    from flipbench.live_test.stages import LiveTest
    from flipbench.live_test.summary import summary_page
    from flipbench.workflow.engines.cloud import deployment

    service = deployment.outputs(stack, "flipbench deploy")
    test = LiveTest(service, stacks.outputs(f"{stack}-lab"), say)
    stages = [stage for stage in _STAGES if stage in only or not only]
    least, most, limit = test.cost_usd(stages)
    say(f"The live test of {stack}, in {account.describe_account()}, runs real clients. Allow 20 minutes a study.")
    if "fsx" in stages:
        say("The stage fsx creates a file system and deletes it again, which takes about an hour.")
    say(f"It should cost {least:.2f} to {most:.2f} USD. Its studies' limits come to {limit:.2f} USD.")
    if not asker(yes)("Run it?"):
        return exits.CANCELLED
    try:
        test.run(stages)
    except KeyboardInterrupt:
        say(f"\nStopped. The service cleans up what was running: {', '.join(test.cancel_all()) or 'nothing'}.")
        return exits.CANCELLED
    click.echo(summary_page(test.checks, service, sdk.client("cloudformation").meta.region_name))
    return exits.FAILED if any(check.outcome == "failed" for check in test.checks) else 0
