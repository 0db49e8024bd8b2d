"""What a study that creates FSx for ONTAP may say, and what `plan` makes of it."""

import pytest

from flipbench.core.diagnosis.space import check_space
from flipbench.core.errors import BadInput
from flipbench.core.formats.inventory import Inventory
from flipbench.core.planning.blocks import TimeCase
from flipbench.core.planning.extent import extent
from flipbench.core.plugins.prices import CostCase
from flipbench.core.pricing.estimate import estimate
from flipbench.core.pricing.rates import Rates
from tests.doubles.fsx import VOLUME
from tests.planned import planned

NEW = {"kind": "fsx-ontap", "throughput_capacity": 128}
EXISTING = {"kind": "fsx-ontap", "volume": VOLUME}


@pytest.mark.parametrize(
    ("target", "keys", "said"),
    [
        ({"kind": "fsx-ontap"}, {}, "target.volume.*throughput_capacity"),
        (EXISTING | {"ssd": "2t"}, {}, "target.ssd.*for a new file system"),
        (NEW | EXISTING, {}, "Keep one of them"),
        (NEW | {"throughput_capacity": 200}, {}, "128, 256, 384"),
        (NEW | {"deployment": "MULTI_AZ_2"}, {}, "MULTI_AZ_2 has only 384"),
        (NEW | {"throughput_capacity": 4096}, {}, "ssd: 5120g"),
        (NEW | {"ssd": 1024}, {}, "target.ssd.*with its unit"),
        (NEW | {"ssd_iops": 3000}, {}, "3,072 to 51,200"),
        (NEW | {"protocol": "nvme"}, {}, "first generation"),
        (NEW | {"admin_secret": "flipbench/ontap"}, {}, "its own logins"),
        (NEW | {"kerberos_secret": "flipbench/kerberos"}, {}, "in no domain"),
        (NEW | {"scratch": False}, {}, "always deleted"),
        (NEW, {"settings": {"fsx.ssd_iops": 9000}}, "target.ssd_iops in place"),
        (NEW, {"settings": {"ontap.nvme_cache": False}}, "no NVMe read cache.*2048"),
        (NEW, {"clients": {"nodes": ["mi-0123456789abcdef0"]}}, "hybrid node"),
        (NEW, {"clients": "local"}, "reached through AWS"),
    ],
)
def test_what_cannot_be_made_is_refused_with_the_fix(target, keys, said):
    with pytest.raises(BadInput, match=said):
        planned(target=target, **keys)


def test_arms_take_turns_and_each_size_is_paid_for_once_from_before_the_clients_start():
    arms = [{"target": {"throughput_capacity": [128, 384], "protocol": ["nfs", "smb"]}}]
    plan, existing = planned(target=NEW, arms=arms), planned(target=EXISTING, arms=list("abcd"))
    rates = Rates(plan, Inventory())

    assert (plan.phases, len(plan.rig.targets)) == (1, 4)
    assert rates.hourly_servers() == {
        "FSx for ONTAP (SINGLE_AZ_1, 128 MBps, 1,024 GiB)": pytest.approx((128 * 0.72 + 128) / 730),
        "FSx for ONTAP (SINGLE_AZ_2, 384 MBps, 1,024 GiB)": pytest.approx((384 * 1.6 + 128) / 730),
    }
    hourly, least = rates.hourly(), estimate(rates, CostCase.BEST)
    client_hours, *server_hours = (least[line] / usd for line, usd in hourly.items())
    assert server_hours == [pytest.approx(client_hours + 0.5)] * 2
    assert extent(plan, TimeCase.BEST).seconds >= extent(existing, TimeCase.BEST).seconds + 1800


def test_targets_on_one_new_file_system_share_its_ssd():
    def check(arms):
        return check_space(planned(target=NEW, arms=arms, workloads=[{"size": "400g", "numjobs": 1}]), Inventory())

    assert check([{"target": {"throughput_capacity": [128, 256]}}]) == []
    with pytest.raises(BadInput, match=r"raise target\.ssd"):
        check([{"target": {"protocol": ["nfs", "smb"]}}])


@pytest.mark.parametrize("keys", [{"throughput_capacity": 2048}, {"deployment": "multi_az_1"}])
def test_the_nvme_cache_can_be_flipped_on_a_size_that_has_one(keys):
    assert len(planned(target=NEW | keys, arms=[{"settings": {"ontap.nvme_cache": [True, False]}}]).arms) == 2
