"""What the API says of a study while it runs, held against what it says later."""

import pytest

from tests.api.serving import until
from tests.ui.deployed import deployed
from tests.workflow.engines.cloud.studies import on_a_nas


@pytest.mark.slow
def test_the_rounds_repeat_what_the_status_said_at_the_time_and_the_spend_follows_the_clock(aws, tmp_path):
    with deployed(aws, tmp_path) as gateway:
        client, cloud = gateway.client, gateway.cloud
        with gateway.holding(trials=8) as held:
            stop = {"margin": "0.1%", "max_rounds": 12, "max_cost_usd": 7}
            study = client.submit(on_a_nas(trial={"runtime": "15s"}, stop=stop))
            until(held.is_set)
            before = client.status(study.id)
            cloud.clock.advance(600)
            after = client.status(study.id)
        result = client.wait(study.id)
        (rounds,) = client.rounds(study.id).comparisons
        cloud.join()
        cloud.check_permissions()
        assert client.status(study.id).spent_usd is None

    (then,) = before.comparisons
    assert [estimate.rounds for estimate in rounds.estimates] == list(range(1, 12))
    estimate = rounds.estimates[then.rounds - 1]
    assert (estimate.change, estimate.interval) == (then.change, then.interval)
    assert then.interval is not None
    assert before.cost_limit_usd == 7
    assert 0 < before.spent_usd < after.spent_usd < result.cost.usd
