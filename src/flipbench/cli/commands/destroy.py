import click

from flipbench.cli import exits, options


@click.command("destroy")
@options.stack
@click.option("--lab", is_flag=True, help="Destroy only the lab, with all that is on its file system.")
@options.yes
def command(stack: str, lab: bool, yes: bool) -> int:
    """Remove the service from your AWS account. Its bucket and table, with all results, stay."""
    from flipbench.cli.consent import asker, say
    from flipbench.deployment import deploying
    from flipbench.deployment.options import Options

    destroy = deploying.destroy_lab if lab else deploying.destroy
    try:
        destroy(Options(name=stack).name, say, asker(yes))
    except deploying.Declined as declined:
        say(str(declined))
        return exits.CANCELLED
    except KeyboardInterrupt:
        say("\nStopped. CloudFormation goes on with what it was given; run the command again to finish.")
        return exits.CANCELLED
    return 0
