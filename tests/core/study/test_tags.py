import pytest

from flipbench.core.errors import BadInput
from flipbench.core.study.clients import Clients


def test_a_tag_may_be_typed_as_a_number_a_switch_or_nothing_and_in_any_script():
    given = {"pr": 12, "billed": True, "empty": None, "部署": "ストレージ", "Owner": "a.b@example.com"}
    assert Clients.parse({"tags": given}).tags == given | {"pr": "12", "billed": "true", "empty": ""}


@pytest.mark.parametrize(
    ("tags", "why"),
    [
        ({"flipbench": "allowed"}, "reserved"),
        ({"FlipBench:stack": "another"}, "reserved"),
        ({"aws:createdBy": "x"}, "reserved"),
        ({"team": "a,b"}, "character"),
        ({"team": "x" * 257}, "length"),
        ({"team": ["a", "b"]}, "one value"),
        ("team=storage", "keys and values"),
        ({f"k{number}": "v" for number in range(21)}, "Keep to 20"),
    ],
)
def test_a_tag_that_aws_would_refuse_or_that_permissions_go_by_is_refused(tags, why):
    with pytest.raises(BadInput, match=f"^clients.tags: .*{why}"):
        Clients.parse({"tags": tags}, "clients")
