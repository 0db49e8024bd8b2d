"""The CDK app. `make templates` runs it, and so rewrites the templates that ship in the package."""

import json
import tempfile
from pathlib import Path

from flipbench.deployment.packaging import TEMPLATES
from infra.code import Code
from infra.lab import Lab
from infra.nag import checked_app
from infra.service import Service


def synthesize(assembly: Path, templates: Path) -> None:
    """Writes the CDK's own output to the folder `assembly`, and each stack's template to `templates`."""
    app = checked_app(str(assembly))
    stacks = {"service": Service(app), "lab": Lab(app), "code": Code(app)}
    app.synth()
    for name, stack in stacks.items():
        template = json.loads((assembly / stack.template_file).read_text(encoding="utf-8"))
        (templates / f"{name}.json").write_text(json.dumps(template, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        synthesize(Path(scratch), TEMPLATES)
