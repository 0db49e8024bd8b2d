import dataclasses
from types import SimpleNamespace

import pytest

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.formats.inventory import ClientMachine, Fleet, Inventory, TargetFacts
from flipbench.core.planning.build import make_plan
from flipbench.core.study.model import Study
from flipbench.workflow.steps.lease import release
from flipbench.workflow.steps.leftovers import not_cleaned_up
from flipbench.workflow.steps.remove_files import remove_files
from tests.workflow.steps.staged import Staged

NODE = "i-0123456789abcdef0"


@pytest.fixture
def staged(tmp_path):
    """A study that has run a block with a client setting on an existing Windows node."""
    study = {
        "name": "t",
        "target": {"kind": "smb", "server": "files.example.com", "share": "bench", "smb_secret": "flipbench/smb"},
        "clients": {"os": "windows", "nodes": [NODE]},
        "arms": [{"name": f"arm-{on}".lower(), "settings": {"smb.multichannel": on}} for on in (False, True)],
        "workloads": [{"rw": "read", "size": "1m"}],
    }
    inventory = Inventory(
        targets=[TargetFacts(address="files.example.com")],
        fleets=[Fleet(clients=[ClientMachine(id=NODE)])],
        used_fleets=[0],
        torn_down_at=1,
    )
    staged = Staged(tmp_path, Evidence(plan=make_plan(Study.parse(study)), inventory=inventory))
    staged.context().leases.take("1", [f"node:{NODE}"])
    return staged


def test_a_windows_node_that_was_never_told_to_restore_its_settings_stays_held(staged):
    release(staged.context())

    assert list(not_cleaned_up(staged.context())) == [f"client/{NODE}"]
    assert staged.context().leases.holds("1")


@pytest.mark.parametrize(
    ("report", "restored"),
    [
        (b'{"status": "finished"}', True),
        (b'{"status": "finished", "left": ["Busy."], "wrote_files": true}', True),
        (b'{"status": "finished", "not_restored": ["Denied."]}', False),
        (None, False),
    ],
)
def test_only_the_node_itself_can_say_that_its_settings_are_back(staged, report, restored):
    context = staged.context()
    fleets = SimpleNamespace(
        lost=lambda _: [], send=lambda *_: [], finished=lambda *_: True, results=lambda *_: {"report.json": report}
    )
    context.world = dataclasses.replace(context.world, fleets=fleets)

    remove_files(context)

    assert (not not_cleaned_up(staged.context())) == restored


def test_no_task_is_sent_to_a_node_that_the_study_no_longer_holds(staged):
    context, sent = staged.context(), []
    fleets = SimpleNamespace(lost=lambda _: [], send=lambda *task: sent.append(task) or [], finished=lambda *_: False)
    context.world = dataclasses.replace(context.world, fleets=fleets)
    context.leases.release("1")

    remove_files(context)

    assert sent == []
