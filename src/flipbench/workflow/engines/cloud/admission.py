"""What a stack lets a study do, as far as the study file alone shows. The limits are its owner's."""

from flipbench.core.errors import BadInput
from flipbench.core.planning.build import make_plan
from flipbench.core.planning.plan import Plan
from flipbench.core.study.model import Study
from flipbench.core.world import Stack


def plan_for_aws(study: Study) -> Plan:
    if place := study.first_shell_place():
        raise BadInput(place, "Hooks and commands run only in local studies, with `flipbench run`. Remove them.")
    if study.clients == "local":
        message = (
            "The service cannot mount anything on your machine. Use `flipbench run` without --api, or remove this."
        )
        raise BadInput("clients", message)
    plan = make_plan(study)
    if not plan.rig.remote:
        raise BadInput("clients", "Without this, the study runs on your own machine. Add it, or use `flipbench run`.")
    return plan


def admit(stack: Stack, study: Study) -> tuple[Study, Plan]:
    """Returns the study as this stack would run it, and its plan. Raises BadInput if the stack does not allow it."""
    if "max_cost_usd" not in study.stop.model_fields_set and study.stop.max_cost_usd > float(stack.max_cost_usd):
        stop = study.stop.model_copy(update={"max_cost_usd": float(stack.max_cost_usd)})
        study = study.model_copy(update={"stop": stop})
    plan = plan_for_aws(study)
    check_cost_ceiling(stack, plan)
    check_node_logins(stack, plan)
    return study, plan


def check_cost_ceiling(stack: Stack, plan: Plan) -> None:
    if plan.max_cost_usd > (ceiling_usd := float(stack.max_cost_usd)):
        raise BadInput(
            "stop.max_cost_usd",
            f"This stack allows a study {ceiling_usd:,.2f} USD. Lower this, or have the stack's owner run "
            f"`flipbench deploy --max-cost-usd {plan.max_cost_usd:.2f}`.",
        )


def check_node_logins(stack: Stack, plan: Plan) -> None:
    """Refuses to send an existing Windows node to a server of the submitter's choice.

    Windows answers any server that asks for NTLM, and that server can pass the answer on as its own login.
    """
    allowed = [server for server in stack.node_servers.split(",") if server]
    for target, fleet in plan.rig.sites:
        spec, server = plan.rig.fleets[fleet], plan.rig.targets[target].node_login_server
        if spec and spec.nodes and spec.os == "windows" and server is not None and server not in allowed:
            command = f"flipbench deploy --node-servers {','.join([*allowed, server])}"
            raise BadInput(
                "clients.nodes",
                f"These would log in to {server} as themselves, which the stack does not allow. Use a share with "
                f"an smb_secret, or have the stack's owner run `{command}`.",
            )
