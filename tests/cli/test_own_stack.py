"""`run` without an address."""

import json
from unittest import mock

import click
import pytest
from click.testing import CliRunner

from flipbench.cli.main import cli
from flipbench.core.errors import BadInput, NotFound
from tests.doubles.deployment import CloudFormation
from tests.ui.deployed import deployed
from tests.workflow.engines.cloud.studies import on_a_nas


def run(*arguments, answer=None):
    with mock.patch("flipbench.cli.consent.sys") as system:
        system.stdin.isatty.return_value = answer is not None
        return CliRunner().invoke(
            cli, ["run", *map(str, arguments)], answer, standalone_mode=False, catch_exceptions=False
        )


@pytest.mark.slow
def test_a_study_that_needs_aws_goes_to_the_stack_only_once_it_is_agreed_to(aws, tmp_path):
    (study := tmp_path / "study.json").write_text(json.dumps(on_a_nas()))
    stacks = aws.add(CloudFormation()).stacks
    with pytest.raises(NotFound, match=r"runs on AWS.*Run `flipbench deploy`"):
        run(study, "--yes")
    with deployed(aws, tmp_path / "cloud") as gateway:
        stacks["flipbench"] = {"ApiUrl": gateway.url}
        with pytest.raises(BadInput, match="--yes: There is no terminal"):
            run(study)
        with pytest.raises(click.Abort):
            run(study, answer="n\n")
        assert gateway.cloud.executions() == []
        done = run(study, answer="y\n")
        assert (done.return_value, len(gateway.cloud.executions())) == (0, 1)
    steps = ["account 123456789012 in us-east-1", " USD.", "Run it?", "Started study"]
    assert sorted(steps, key=done.stderr.index) == steps


def test_a_local_study_stays_local_and_asks_nothing(aws, study_file):
    assert (run(study_file(stop={"rounds": 1})).return_value, aws.calls) == (0, [])
