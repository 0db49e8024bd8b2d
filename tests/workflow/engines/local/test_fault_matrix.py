"""Every step of the local loop fails before its effect, fails after it, runs twice, and is the last before a kill."""

from pathlib import Path

import pytest

from flipbench.core.errors import Transient
from flipbench.core.state.leases import Leases
from flipbench.loading.study_file import load_study
from flipbench.results.bundle.bundles import open_bundle
from flipbench.workflow.engines.local import loop
from flipbench.workflow.engines.local.engine import Engine
from flipbench.workflow.steps.registry import CLEAN_UP, FORWARD, run_step
from tests.doubles.ontap import OntapDouble
from tests.faults import Fault, every_fault_at
from tests.ontap_bench import BY_ADDRESS

pytestmark = pytest.mark.slow


class Killed(BaseException):
    pass


@pytest.fixture
def tiered(home, data):
    """Only a target that tiers settles: a volume of ONTAP, as if mounted at `data`."""
    (home / "secrets").mkdir(parents=True)
    (secret := home / "secrets" / "ontap.json").touch(0o600)
    with OntapDouble() as ontap:
        ontap.folders["vol1"] = data
        secret.write_text(ontap.secret())
        yield {
            "target": BY_ADDRESS | {"path": str(data)},
            "workloads": [{"rw": "write", "size": "64k", "files": "fresh"}],
            "trial": {"runtime": "none", "settle": "tiered"},
        }


@every_fault_at(sorted({*FORWARD, *CLEAN_UP}))
def test_nothing_is_left_behind(step, kind, study_file, switch, data, monkeypatch, request):
    def stop():
        raise Killed

    fault = Fault(step, kind, Transient("Something failed."), stop)
    monkeypatch.setattr(
        loop,
        "run_step",
        lambda name, context, cause: fault(
            name, lambda: run_step(name, type(context)(context.world, context.id), cause)
        ),
    )
    keys = request.getfixturevalue("tiered") if step == "settle" else {}
    engine = Engine()
    with load_study(study_file(**switch.keys, **keys, stop={"rounds": 1})) as study:
        study_id = engine.submit(study)

    try:
        engine.run(study_id)
    except Killed:
        Engine().recover()

    record = engine.index.get(study_id)
    assert fault.struck
    assert (switch.value, list(data.iterdir())) == ("original", [])
    assert (record.closed, Leases(engine.table).involves(study_id)) == (True, False)
    bundle = open_bundle(Path(record.bundle))
    fault.check(bundle, record)
