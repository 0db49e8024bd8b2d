"""Second opinions on the templates. cdk-nag has already given its own: synthesis fails without its consent."""

import json
import subprocess
import sys

import pytest

from tests.cloud_template import ROOT, synthesis, synthesized

pytestmark = pytest.mark.slow


def test_cfn_lint_finds_nothing():
    paths = [synthesis() / f"{name}.json" for name in ("service", "lab", "code")]
    # W3005: the CDK repeats in DependsOn what a reference already implies.
    command = ["-c", "from cfnlint.runner import main; main()", "--ignore-checks", "W3005", "--template", *paths]
    done = subprocess.run([sys.executable, *command], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_statelint_passes_the_definition_and_fails_a_broken_one():
    def problems(definition):
        script = """
            const definition = JSON.parse(require("fs").readFileSync(0));
            console.log(JSON.stringify(require("@wmfs/statelint")().validate(definition)));
        """
        done = subprocess.run(
            ["node", "-e", script], input=json.dumps(definition), cwd=ROOT / ".tools", capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    definition = synthesized().definition
    assert "${" not in json.dumps(definition)
    assert problems(definition) == []
    assert problems(definition | {"StartAt": "nowhere"})


def test_awss_own_validator_passes_the_definition_and_fails_broken_ones():
    script = """
        const { getLanguageService, TextDocument } = require("amazon-states-language-service");
        const service = getLanguageService({});
        const judge = async (definition) => {
            const document = TextDocument.create("study.asl.json", "asl", 1, JSON.stringify(definition, null, 2));
            const found = await service.doValidation(document, service.parseJSONDocument(document));
            return found.map((problem) => problem.message);
        };
        const definitions = JSON.parse(require("fs").readFileSync(0));
        Promise.all(definitions.map(judge)).then((all) => console.log(JSON.stringify(all)));
    """
    whole = json.dumps(synthesized().definition)
    faults = [('"StartAt": "', '"StartAt": "no '), ('"Next": "', '"Next": "no '), ('"Retry"', '"Retries"')]
    definitions = f"[{', '.join([whole, *(whole.replace(right, wrong, 1) for right, wrong in faults)])}]"
    done = subprocess.run(
        ["node", "-e", script], input=definitions, cwd=ROOT / ".tools", capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    sound, *broken = json.loads(done.stdout)
    assert sound == []
    assert [bool(problems) for problems in broken] == [True] * len(faults)


def test_cdk_nag_stops_a_stack_that_breaks_its_rules():
    assert "AwsSolutions-SQS" in synthesized().path.with_name("canary.txt").read_text()


def test_cdk_nag_has_nothing_left_to_say():
    report = json.loads(synthesized().path.with_name("validation-report.json").read_text())
    assert [plugin for plugin in report["pluginReports"] if plugin["violations"]] == []


def test_the_npm_lock_names_no_registry():
    packages = json.loads((ROOT / "package-lock.json").read_text())["packages"]
    assert not [name for name, package in packages.items() if "resolved" in package]
    assert all("integrity" in package for name, package in packages.items() if name and not package.get("inBundle"))
