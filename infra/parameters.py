"""The service template's parameters. `flipbench deploy` fills them from its flags, in `deployment/options.py`."""

from aws_cdk import CfnCondition, CfnParameter, CfnResource, Fn, Stack, Token
from constructs import Construct

from flipbench.core import world
from flipbench.deployment.options import DEFAULT_NAME, LEAST_LAMBDA_MEMORY_MB, MEMORY_MB, NAME_PATTERN


def name_parameter(stack: Stack) -> str:
    description = "Starts the names of the functions, documents and exports. Give the service's stack this name too."
    return CfnParameter(
        stack, "Name", default=DEFAULT_NAME, allowed_pattern=NAME_PATTERN, description=description
    ).value_as_string


def choose(condition: CfnCondition, if_true: str, if_false: str) -> str:
    return Token.as_string(Fn.condition_if(condition.logical_id, if_true, if_false))


def only_if(condition: CfnCondition, scope: Construct) -> None:
    """Makes every resource in `scope` depend on a condition."""
    for construct in scope.node.find_all():
        if isinstance(construct, CfnResource):
            construct.cfn_options.condition = condition


class Parameters:
    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        self.name = name_parameter(stack)
        self.code_bucket = self._text("CodeBucket", "The bucket, in this region, that holds functions.zip.", None)
        self.code_key = self._text("CodeKey", "The key of functions.zip. Give each build a key of its own.", None)

        self.vpc = self._text("Vpc", "An existing VPC. Without one, the stack makes its own. It cannot change later.")
        self.subnets = self._text("Subnets", "That VPC's subnets, with commas between them.")
        self.new_vpc = CfnCondition(stack, "MakesVpc", expression=Fn.condition_equals(self.vpc, ""))
        self.zones = [self._text(f"Zone{n}", "A zone for the stack's own VPC. Give both, or neither.") for n in (1, 2)]
        self.has_zones = self._is_given("HasZones", self.zones[0])

        self.alerts = self._text("Alerts", "An email address for failures, regressions and alarms.")
        self.has_alerts = self._is_given("HasAlerts", self.alerts)
        self.old_bucket = self._text("OldBucket", "An earlier stack's bucket, whose bundles the service may read.")
        self.has_old_bucket = self._is_given("HasOldBucket", self.old_bucket)
        self.boundary = self._text("Boundary", "The ARN of a permissions boundary for every role.")
        self.has_boundary = self._is_given("HasBoundary", self.boundary)
        self.tags = self._text("StudyTags", "Tags for all that studies create, like team=storage,env=test.")
        self.has_tags = self._is_given("HasStudyTags", self.tags)
        self.node_servers = self._text(
            "NodeServers", "Servers that existing Windows nodes may log in to, in lower case."
        )
        self.has_node_servers = self._is_given("HasNodeServers", self.node_servers)
        self.max_cost_usd = self._text("MaxCostUsd", "The most that a study may spend.", world.Stack.max_cost_usd)
        self.max_running = self._text("MaxRunning", "The most studies that run at once.", world.Stack.max_running)

        days = self._number("KeepDays", "Days after which fio's raw output expires. 0 keeps it.", 0, least=0)
        self.keep_days = days.value_as_number
        self.keeps_raw_output = CfnCondition(stack, "KeepsRawOutput", expression=Fn.condition_equals(days, "0"))
        self.memory_mb = {
            function: self._number(
                f"{function.title()}Memory", f"The {function} function's memory in MB.", usual, LEAST_LAMBDA_MEMORY_MB
            ).value_as_number
            for function, usual in MEMORY_MB.items()
        }
        self.options = self._text("Options", "What `flipbench deploy` remembers of its flags.", "{}")

    def _text(self, name: str, description: str, default: str | None = "") -> str:
        return CfnParameter(self._stack, name, description=description, default=default).value_as_string

    def _number(self, name: str, description: str, default: int, least: int) -> CfnParameter:
        return CfnParameter(self._stack, name, type="Number", description=description, default=default, min_value=least)

    def _is_given(self, name: str, value: str) -> CfnCondition:
        return CfnCondition(self._stack, name, expression=Fn.condition_not(Fn.condition_equals(value, "")))
