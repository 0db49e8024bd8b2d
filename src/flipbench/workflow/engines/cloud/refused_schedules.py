"""For a deployment: the schedules whose next study would be refused, so that nobody first learns of it at night."""

import json

from flipbench.core.errors import FlipbenchError, describe
from flipbench.core.study.model import Study
from flipbench.core.world import World
from flipbench.results.outlook import build_outlook
from flipbench.workflow.engines.cloud.admission import admit
from flipbench.workflow.engines.cloud.executions import stack_of
from flipbench.workflow.engines.cloud.schedules import Schedules


def refused_schedules(world: World) -> list[str]:
    """Returns a sentence for each schedule that would be refused, or that could not be checked. Changes nothing."""
    said = []
    for name, document in Schedules(world).documents().items():
        try:
            _check(world, Study.parse(json.loads(document)))
        except FlipbenchError as error:
            said.append(f"The schedule '{name}' would be refused. {error}")
        except Exception as error:
            said.append(
                f"The schedule '{name}' could not be checked ({describe(error)}). Run `flipbench doctor` on it."
            )
    return said


def _check(world: World, study: Study) -> None:
    """Applies each guard that needs no login to the storage."""
    _, plan = admit(stack_of(world), study)
    for target in plan.rig.targets:
        target.discover(world, "check")
    for spec in plan.rig.fleets:
        world.fleets.leases(spec)
    build_outlook(plan, world.aws)
