"""Tasks for the runner, made with the types that the steps use."""

import json

from flipbench.core.formats.tasks import DirectoryMount, Task, TrialOrder

PASSWORD = """it's "a, b" $HOME `id` \\n %s é"""


def trial(number=0, runtime="50ms", job="", **keys):
    text = "[global]\nthread=1\n[job]\nfilename=fresh.0\nrw=write\nsize=64k\nrate_iops=100\ntime_based=1\n"
    order = {"seed": 1, "ramp_seconds": 0, "pause_seconds": 0, "timeout_seconds": 120} | keys
    return TrialOrder(name=f"trial-{number:03}", job=f"{text}runtime={runtime}\n{job}", **order)


def task(target, sequence=1, **keys):
    """For the one client `i-1`. `target` is a folder or a mount."""
    mount = target if hasattr(target, "kind") else DirectoryMount(path=str(target))
    own = {"name": f"task-{sequence}", "action": "run", "trials": [trial()], "timeout_seconds": 300}
    return Task(study="s1", sequence=sequence, mounts={"i-1": [mount]}, **own | keys).model_dump(mode="json")


def secret(**keys):
    return json.dumps({"username": "bench", "password": PASSWORD, "server": "files.test"} | keys)
