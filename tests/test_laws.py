"""The laws that every answer obeys. `make bench ONLY=laws` runs many more studies."""

import pytest

from benchmarks.laws.draw import draw
from benchmarks.laws.features import NEEDING_A_FILE_SERVER, NOT_AFFECTING_FIGURES, ONLY_FOR_AWS
from benchmarks.laws.run import run_all
from flipbench.core.fio.options import ALLOWED, ENGINES, PATTERNS
from flipbench.core.formats.metrics import METRICS
from flipbench.core.plugins.setting_registry import FAMILIES
from flipbench.core.plugins.target_registry import TARGETS
from flipbench.core.study import model
from flipbench.core.study.presets import PRESETS
from flipbench.core.study.workloads import FILE_MODES, OWN_KEYS
from flipbench.targets.directory import Directory

SECTIONS = {"trial": model.Trial, "stop": model.Stop, "diagnose": model.Diagnose, "hooks": model.Hook}
SECTIONS |= {"arms": model.ArmEntry, "workloads": model.WorkloadEntry, "figure": model.FigureEntry, "target": Directory}
SEEDS = (6, 20, 42, 56, 64, 66)


def all_that_a_study_can_say():
    return {
        *model.Study.model_fields,
        *(f"{name}.{key}" for name, section in SECTIONS.items() for key in section.model_fields),
        *(f"workloads.{key}" for key in (*ALLOWED, *OWN_KEYS)),
        *(f"target {kind}" for kind in TARGETS),
        *(f"setting {family}" for family in FAMILIES),
        *(f"preset {name}" for name in PRESETS),
        *(f"metric {name}" for name in METRICS),
        *(f"ioengine {name}" for name in ENGINES),
        *(f"rw {name}" for name in PATTERNS),
        *(f"files {name}" for name in FILE_MODES),
        *("short trials", "long trials", "runtime none", "capacity peak", "capacity within a bound"),
    }


def said_by(keys, plan):
    yield from keys
    parts = {name: [keys[name]] for name in ("trial", "stop")} | {"hooks": keys.get("hooks", {}).values()}
    parts |= {"arms": keys["arms"], "workloads": keys["workloads"]}
    parts["figure"] = [entry["figure"] for entry in keys["workloads"] if "figure" in entry]
    parts["target"] = [entry["target"] for entry in (keys, *keys["arms"]) if "target" in entry]
    for name, entries in parts.items():
        yield from (f"{name}.{key}" for entry in entries for key in entry)
    yield from (f"target {target['kind']}" for target in parts["target"])
    for workload in plan.workloads:
        cell = workload.cells[0]
        yield from (f"preset {workload.preset}", f"metric {workload.metric}", f"files {cell.files}")
        yield from (f"{key} {job[key]}" for job in cell.jobs for key in ("ioengine", "rw"))
        modes = {
            "short trials": workload.short_trials,
            "long trials": workload.sustain_seconds,
            "runtime none": cell.runtime_seconds is None,
            "capacity peak": workload.metric == "capacity" and not workload.latency_bound,
            "capacity within a bound": workload.latency_bound,
        }
        yield from (name for name, used in modes.items() if used)


def test_the_long_run_draws_every_key_preset_metric_and_mode():
    drawn = {said for seed in range(300) for said in said_by(*draw(seed).planned())}
    # Windows clients are on AWS.
    exempt = ONLY_FOR_AWS | NEEDING_A_FILE_SERVER | NOT_AFFECTING_FIGURES | {"ioengine windowsaio"}
    assert all_that_a_study_can_say() - drawn == exempt


@pytest.mark.system
@pytest.mark.alone
def test_drawn_studies_obey_the_laws(tmp_path, storage_shim):
    outcomes = list(run_all(SEEDS, tmp_path, storage_shim, at_once=len(SEEDS)))
    assert {outcome.seed: outcome.broken for outcome in outcomes if outcome.broken} == {}
    # `undecided` breaks no law, so it must not be all that they say.
    assert None in [reason for outcome in outcomes for reason in outcome.twofold]
