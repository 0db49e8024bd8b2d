"""The `name` of each of a workload's `jobs`."""

from collections.abc import Mapping, Sequence

from flipbench.core.errors import BadInput
from flipbench.core.models import parse_name

JOB_KEYS = ("name", "expect")


def job_names(jobs: Sequence[Mapping[str, object]], place: str) -> list[str | None]:
    """Returns each job's name, if it has one. `place` is the workload's."""
    names: list[str | None] = []
    for number, job in enumerate(jobs):
        own = f"{place}.jobs[{number}]"
        try:
            name = parse_name(job["name"]) if "name" in job else None
        except ValueError as error:
            raise BadInput(f"{own}.name", str(error)) from None
        if name and name in names:
            raise BadInput(f"{own}.name", f"Another job is named '{name}'. Give each its own name.")
        if "expect" in job and not isinstance(job["expect"], dict):
            raise BadInput(f"{own}.expect", 'This must be keys and values. Write it like {p99: "< 2ms"}.')
        if job.get("expect") and not name:
            raise BadInput(f"{own}.expect", "Only a named job keeps its own figures. Give it a name.")
        names.append(name)
    return names
