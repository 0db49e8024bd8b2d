import dataclasses

import pytest

from flipbench.aws import instances
from flipbench.core.errors import FlipbenchError
from flipbench.core.formats.inventory import Fleet, TargetFacts
from flipbench.core.study.clients import Clients
from flipbench.core.world import Stack
from tests.doubles.aws import Refusal


class FreePlan:
    service = "ec2"

    def RunInstances(self, request):
        raise Refusal("InvalidParameterCombination", "The specified instance type is not eligible for Free Tier.")


def test_an_account_on_the_free_plan_is_told_what_to_change(aws):
    aws.add(FreePlan())
    stack = Stack(**{field.name: "flipbench" for field in dataclasses.fields(Stack)})
    fleet = Fleet(clients=[None], image="ami-0123456789abcdef0")
    with pytest.raises(FlipbenchError, match=r"Free Tier\. Choose another clients\.instance_type"):
        instances.launch(stack, "study", Clients(), fleet, TargetFacts(), 0, 0)
