"""The CDK app that cdk.json names. It builds the uploads under build/, and then the two stacks."""

import os
import shutil
import sys
from pathlib import Path

from aws_cdk import Tags

from flipbench.core.errors import FlipbenchError
from functions import relay
from infra import downloads, packaging
from infra.lab import Lab
from infra.nag import checked_app
from infra.options import Options
from infra.service import Service


def synthesize(build: Path) -> None:
    app = checked_app()
    options = Options.read(app.node.try_get_context)
    fetched, code, assets = build / "downloads", build / "functions", build / "assets"

    # The CDK's command sets this from the AWS profile.
    downloads.fetch_downloads(fetched, os.environ.get("CDK_DEFAULT_REGION", ""))
    packaging.build_functions(code)
    shutil.copy(fetched / downloads.CA_BUNDLE, code / "functions" / relay.CA_BUNDLE.name)
    shutil.rmtree(assets, ignore_errors=True)
    shutil.copytree(fetched / "windows", assets / "windows")
    packaging.build_runner(assets / "runner.pyz")

    Service(app, options, code=code, assets=assets)
    lab = Lab(app, options.name)
    for key, value in options.stack_tags.items():
        Tags.of(lab).add(key, value)
    # The CDK stages files of its own too, with whatever modes they were unpacked with.
    packaging.make_readable(Path(app.synth().directory))


if __name__ == "__main__":
    try:
        synthesize(packaging.ROOT / "build")
    except FlipbenchError as error:
        sys.exit(f"Error: {error}")
