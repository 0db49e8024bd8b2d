"""Accept: plans the study, looks its targets up, and opens its bundle. Nothing outside is changed."""

import secrets

from flipbench.core.decision.schedule import BlockSchedule
from flipbench.core.decision.tally import Tally
from flipbench.core.diagnosis.space import check_space
from flipbench.core.errors import FlipbenchError
from flipbench.core.formats.inventory import Fleet, Inventory
from flipbench.core.planning.build import THIS_PLATFORM, make_plan
from flipbench.core.planning.plan import Plan
from flipbench.core.state.records import Record
from flipbench.core.study.model import Study
from flipbench.results.bundle import layout
from flipbench.workflow.steps import budget
from flipbench.workflow.steps.context import DONE, Context, Outcome, RunState
from flipbench.workflow.steps.takeover import inherit


def new_record(study_id: str, study: Study, bundle: str, now: float, submitted_by: str | None = None) -> Record:
    return Record(
        id=study_id,
        name=study.name,
        series=study.series or study.name,
        labels=study.labels,
        description=study.description,
        submitted_by=submitted_by,
        bundle=bundle,
        created_at=now,
    )


def accept(context: Context) -> Outcome:
    if context.accepted:
        return DONE
    study = context.index.study(context.id)
    if study is None:
        raise FlipbenchError(context.record.cause)
    if study.seed is None:
        study = study.model_copy(update={"seed": secrets.randbelow(2**32)})
    plan, run_state = inherit(context) or _begin(study)
    context.bundle.begin(
        {
            layout.STUDY: study.as_json(),
            layout.PLAN: plan.model_dump_json(),
            layout.RECORD: context.record.model_dump_json(),
            layout.PROGRESS: run_state.model_dump_json(),
        }
    )
    context.inventory = _discover(context, plan)
    if plan.rig.new_servers:
        # Opening the targets checks this too, but only once they have been paid for.
        check_space(plan, context.inventory)
    budget.approve(context)
    context.save_inventory()
    context.index.keep(context.id, "rig", plan.rig.model_dump_json())
    return DONE


def _begin(study: Study) -> tuple[Plan, RunState]:
    plan = make_plan(study, THIS_PLATFORM)
    return plan, RunState(schedule=BlockSchedule(tally=Tally.of(plan)))


def _discover(context: Context, plan: Plan) -> Inventory:
    return Inventory(
        targets=[target.discover(context.world, context.id) for target in plan.rig.targets],
        fleets=[Fleet(clients=[None] * (spec.size if spec else 1)) for spec in plan.rig.fleets],
    )
