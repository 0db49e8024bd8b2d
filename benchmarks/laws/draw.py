"""Draws a study: three arms, of which `twin` is identical to `base`, and `worse` has storage with one worse trait."""

import json
import math
import random
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.laws.features import (
    COMMAND_ENV,
    COMMANDS,
    ENGINES_OF_THE_REAL_DISK,
    JOB_FILE,
    PACED_THROUGH_STALLS,
    STUDIES,
    WORKLOADS,
    Keys,
)
from benchmarks.laws.traits import STALLS, TIRES, TRAITS, Trait
from flipbench.core.errors import BadInput
from flipbench.core.formats.metrics import METRICS, Metric, ios_needed, operation_of
from flipbench.core.planning.build import make_plan
from flipbench.core.planning.plan import Plan
from flipbench.core.study.commands import COMMAND_METRICS
from flipbench.loading.study_file import load_study
from tests.doubles.storage import Behaviour, KnownStorage

_FEATURES = [*({"workloads": keys} for keys in WORKLOADS), *STUDIES]
_MAIN_FEATURES = [*_FEATURES, *({"workloads": keys} for keys in (*COMMANDS, *PACED_THROUGH_STALLS))]
# A capacity and a command have features of their own.
_METRICS = [metric for metric in METRICS if metric not in ("capacity", *COMMAND_METRICS)]
_TRIES = 40


@dataclass
class DrawnStudy:
    seed: int
    # All but the arms and their storage.
    keys: Keys
    behaviour: Behaviour
    trait: Trait
    # Whether the arms share a folder, and a hook changes its behaviour.
    flips: bool
    is_paced_through_stalls: bool = False

    @property
    def on_real_disk(self) -> bool:
        (workload,) = self.keys["workloads"]
        return workload.get("ioengine") in ENGINES_OF_THE_REAL_DISK or "userspace_reap" in workload

    def write(self, folder: Path, storage: KnownStorage, names: tuple[str, ...] = ("base", "twin", "worse")) -> Path:
        """Makes the storage of these arms, and returns the study's file."""
        behaviours = {name: self.trait.worsen(self.behaviour) if name == "worse" else self.behaviour for name in names}
        if self.on_real_disk:
            placed: Keys = {"target": storage.target(folder), "arms": [{"name": "base"}, {"name": "twin"}]}
        elif self.flips:
            data = storage.folder("data")
            placed = {
                "target": storage.target(data),
                "hooks": {"storage": storage.hook(data, **behaviours) | {"changes_storage": True}},
                "settings": {"hook.storage": names[0]},
                "arms": [{"name": name, "settings": {"hook.storage": name}} for name in names],
            }
        else:
            targets = {name: storage.target(storage.folder(name, behaviours[name])) for name in names}
            placed = {"arms": [{"name": name, "target": target} for name, target in targets.items()]}
        for arm in placed["arms"]:
            arm |= {"fio": self.keys["arm_fio"]} | ({} if arm["name"] == names[0] else {"baseline": names[0]})
            if "command" in self.keys["workloads"][0]:
                arm["env"] = COMMAND_ENV
        (folder / "jobs.fio").write_text(JOB_FILE)
        keys = {key: value for key, value in self.keys.items() if key != "arm_fio"}
        (folder / "study.json").write_text(json.dumps(keys | placed))
        return folder / "study.json"

    def planned(self) -> tuple[Keys, Plan]:
        """Returns the whole study and its plan, without running it. Raises BadInput if it is refused."""
        with tempfile.TemporaryDirectory() as name:
            file = self.write(Path(name), KnownStorage(Path(name) / "storage", shim="none"))
            with load_study(file) as study:
                return json.loads(file.read_text()), make_plan(study)


def draw(seed: int) -> DrawnStudy:
    """Returns a study that `plan` accepts. Seeds go through the features in turn, and every other one the metrics."""
    rng = random.Random(seed)
    feature = _MAIN_FEATURES[seed % len(_MAIN_FEATURES)]
    metric = _METRICS[seed // 2 % len(_METRICS)] if seed % 2 else None
    if feature.get("workloads") in PACED_THROUGH_STALLS:
        return replace(_study(rng, seed, [feature], None), trait=STALLS, is_paced_through_stalls=True)
    for attempt in range(_TRIES):
        others = rng.sample(_FEATURES, rng.choice([0, 1, 2]))
        study = _study(rng, seed, [*filter(_is_quick, others), feature], metric if attempt < _TRIES / 2 else None)
        try:
            study.planned()
        except BadInput:
            continue
        return study
    raise AssertionError(f"plan refuses every study with {feature}")


def _is_quick(feature: Keys) -> bool:
    """Returns whether a feature can be added to any study without multiplying its time."""
    workload = feature.get("workloads", {})
    is_auto = feature.get("trial", {}).get("runtime") == "auto"
    return not (
        is_auto or workload.keys() & {"preset", "capacity"} or workload.get("ioengine") in ENGINES_OF_THE_REAL_DISK
    )


def _study(rng: random.Random, seed: int, features: list[Keys], metric: Metric | None) -> DrawnStudy:
    keys: Keys = {"name": f"laws-{seed}", "seed": seed, "fio": {}, "stop": {"max_rounds": 8}, "arm_fio": {}}
    keys["trial"] = {"runtime": "400ms", "ramp": rng.choice(["0s", "100ms"])}
    workload: Keys = {}
    for feature in features:
        workload |= feature.get("workloads", {})
        for section in feature.keys() - {"workloads"}:
            keys[section] = keys[section] | feature[section]
    if "command" in workload:
        # A stated pause keeps a bound from spacing the rounds out.
        workload.setdefault("pause", "0s")
    if not workload.keys() & {"preset", "jobs", "job_file", "command"}:
        workload = _shape(rng, metric) | workload
    if not (workload.keys() & {"size", "working_set", "job_file"} or "size" in keys["fio"]):
        (workload if "preset" in workload else keys["fio"])["size"] = "4m"
    if metric:
        workload["metric"] = metric
    if metric == "cpu":
        workload["runtime"], keys["stop"] = "2s", {"rounds": 4}
    if "iodepth" in workload and rng.random() < 0.3:
        keys["arm_fio"] = {"iodepth": workload.pop("iodepth")} if isinstance(workload["iodepth"], int) else {}
    trait = rng.choice(TRAITS)
    is_auto = keys["trial"]["runtime"] == "auto"
    if is_auto:
        del keys["trial"]["ramp"]
    elif keys["trial"].get("sustain"):
        trait = TIRES
    behaviour = Behaviour(
        rng.choice([1, 2]), write_ms=rng.choice([2, 3]), sync_ms=3, create_ms=2, stat_ms=2, delete_ms=2
    )
    behaviour = replace(behaviour, ms_per_mib=rng.choice([0, 8]), trial_noise=rng.choice([0, 0.03]))
    behaviour = replace(behaviour, exponential=rng.random() < 0.2, cpu_us=100 * (metric == "cpu"))
    if "capacity" in workload:
        behaviour = replace(behaviour, servers=2)
    # Under `auto`, a bound would bring trials of 15 s.
    elif not is_auto and workload.get("preset") != "metadata" and "command" not in workload:
        workload["expect"] = _bounds(rng)
    keys["workloads"] = [workload]
    return DrawnStudy(seed, keys, trait.prepare(behaviour), trait, flips=rng.random() < 0.3)


def _shape(rng: random.Random, metric: Metric | None) -> Keys:
    """Returns a plain workload that has the metric, with enough I/Os for it."""
    if metric is None:
        return {"rw": rng.choice(["randread", "randwrite", "randrw"])}
    if metric == "ops":
        return {"ioengine": rng.choice(["filecreate", "filestat", "filedelete"]), "nrfiles": 150}
    # One job does about 50 I/Os of a kind in a trial, and a study has up to 8 trials an arm.
    at_once = min(math.ceil(ios_needed(metric) / 200), 128)
    if operation_of(metric) == "sync":
        return {"rw": "randwrite", "fdatasync": 1, "numjobs": min(at_once, 16)}
    return {"rw": rng.choice(["randrw", f"rand{operation_of(metric) or 'read'}"]), "iodepth": at_once}


def _bounds(rng: random.Random) -> Keys:
    """Returns bounds that lie around the usual figures, so that some are met and some are missed."""
    latency = rng.choice(["latency", "p50", "p90", "p99"])
    return {latency: f"< {round(1500 * 10 ** rng.random())}us", "iops": f">= {round(100 * 10 ** rng.random())}"}
