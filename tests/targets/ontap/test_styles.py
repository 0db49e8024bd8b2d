"""FlexVol against FlexGroup as scratch volumes, and the NVMe cache that a file system really has."""

import pytest

from flipbench.core.errors import BadInput
from flipbench.core.planning.build import make_plan
from flipbench.core.plugins.storage import StorageUse
from tests.ontap_bench import BY_ADDRESS, NFS, study_of

pytest_plugins = ["tests.ontap_bench"]
SCRATCH = {"scratch": True}
ON_THE_SECOND_PAIR = {"VolumeStyle": "FLEXVOL", "AggregateConfiguration": {"Aggregates": ["aggr2"]}}
ON_BOTH = {
    "VolumeStyle": "FLEXGROUP",
    "AggregateConfiguration": {"Aggregates": ["aggr1", "aggr2"], "TotalConstituents": 8},
}


@pytest.mark.parametrize(
    ("model", "style", "asked"),
    [
        (ON_THE_SECOND_PAIR, "FlexGroup", {"Aggregates": ["aggr1", "aggr2"], "ConstituentsPerAggregate": 8}),
        (ON_THE_SECOND_PAIR, "flexvol", {"Aggregates": ["aggr2"]}),
        (ON_BOTH, "flexgroup", {"Aggregates": ["aggr1", "aggr2"], "ConstituentsPerAggregate": 4}),
        (ON_BOTH, "flexvol", {"Aggregates": ["aggr1"]}),
    ],
)
def test_fsx_is_asked_for_the_style_whatever_the_model_has(bench, model, style, asked):
    bench.fsx.ha_pairs, bench.fsx.layout = 2, model
    bench.opened(NFS | SCRATCH | {"style": style})
    [made] = (each["request"]["OntapConfiguration"] for each in bench.fsx.created.values())
    assert (made["VolumeStyle"], made["AggregateConfiguration"]) == (style.upper(), asked)


def test_each_style_gets_a_volume_of_its_own_and_both_are_deleted(bench):
    bench.put_secret()
    before, arms = bench.ontap.configuration(), [{"target": {"style": ["flexvol", "flexgroup"]}}]
    context = bench.run(study_of(BY_ADDRESS | SCRATCH, arms=arms))
    assert (context.record.status, context.record.cause) == ("completed", None)
    made = [change.body for change in bench.ontap.changes if change.method == "POST" and "size" in change.body]
    assert [(body.get("style"), body.get("constituents_per_aggregate")) for body in made] == [
        (None, None),
        ("flexgroup", 8),
    ]
    assert [arm.target.split()[2] for arm in context.bundle.result().arms] == ["FlexVol", "FlexGroup"]
    assert bench.ontap.configuration() == before


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"style": "flexgroup"}, "keeps its style"), (SCRATCH | {"style": "flexgroup", "protocol": "iscsi"}, "no device")],
)
def test_plan_refuses_a_style_that_cannot_be_had(keys, message):
    with pytest.raises(BadInput, match=message):
        make_plan(study_of(NFS | keys, {}))


@pytest.mark.parametrize(("has_cache", "cache_gb"), [(True, 64 + 918), (False, 64)])
def test_the_nvme_cache_counts_only_if_ontap_shows_it(bench, has_cache, cache_gb):
    bench.fsx.deployment_type, bench.fsx.throughput_mbps = "SINGLE_AZ_2", 1536
    if not has_cache:
        bench.ontap.nodes = []
    access = bench.opened(NFS)
    assert access.target.storage_model(access.facts, StorageUse()).cache.size_bytes == cache_gb * 1e9
