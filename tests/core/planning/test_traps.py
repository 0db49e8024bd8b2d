"""What real fio fails at, ignores, or does otherwise than it reads."""

import configparser

import pytest

from flipbench.core.errors import BadInput
from flipbench.core.planning.blocks import Block
from flipbench.core.planning.orders import command_orders
from tests.planned import planned

MIX = {"rw": "randrw", "rwmixread": 80}
DRAWN = {"bssplit": "4k/50:64k/50"}
FEW_OPEN = {"rw": "randread", "nrfiles": 8, "openfiles": 2}


def job_file(plan, arm=0):
    (order,) = command_orders(plan, [Block(kind="counted", phase=0, arm=arm, workloads=[0])], "block", 0)
    sections = configparser.ConfigParser(default_section="global", interpolation=None)
    sections.read_string(order.job)
    return sections


@pytest.mark.parametrize(
    ("workload", "place", "said"),
    [
        ({"rw": "randrw", "rate_iops": "12,500"}, "rate_iops", "Write 12500"),
        (MIX | {"rate_iops": "12,500"}, "rate_iops", "Write 12500"),
        ({"rate": "1,500k"}, "rate", "Write 1500k"),
        ({"bs": "65,536", "direct": 0}, "bs", "Write 65536"),
        ({"rate": "1m", "total_rate_iops": 500}, "total_rate_iops", "one kind of rate"),
        (DRAWN | {"rate_iops": 500}, "rate_iops", "Use rate, in bytes"),
        ({"bsrange": "4k-64k", "total_rate_iops": 500}, "total_rate_iops", "Use total_rate, in bytes"),
        (DRAWN | {"rate": "4m", "rate_process": "poisson"}, "rate_process", "smallest size"),
        (MIX | {"bsrange": "4k-8k,1m-2m", "total_rate": "4m"}, "total_rate", "cannot be split"),
        ({"bssplit": "4k/50:6k/50"}, "bssplit", "round 6k down"),
        ({"bssplit": "4k/20:8k/20"}, "bssplit", "less than 100"),
        (DRAWN | {"bsrange": "4k-8k"}, "bsrange", "already sets this"),
        (FEW_OPEN | {"percentage_random": 50}, "openfiles", "only 2 of the 8"),
        (FEW_OPEN | {"runtime": "none", "norandommap": 1}, "openfiles", "only 2 of the 8"),
        (FEW_OPEN | {"runtime": "none", "random_distribution": "zipf:1.2"}, "openfiles", "only 2 of the 8"),
        ({"nrfiles": 8, "file_service_type": "random:0"}, "file_service_type", "wrong form"),
        ({"rw": "randwrite", "nrfiles": 2, "fsync": 1}, "fsync", "not just written"),
        ({"rw": "write", "nrfiles": 2, "openfiles": 1, "iodepth": 4, "fdatasync": 1}, "fdatasync", "not just written"),
        ({"io_submit_mode": "offload"}, "io_submit_mode", "hang"),
        ({"ioengine": "mmap"}, "ioengine", "page cache"),
        ({"ioengine": "mmap", "direct": 0, "rw": "write", "files": "fresh"}, "ioengine", "empty file"),
        ({"ioengine": "vsync", "iodepth": 4}, "ioengine", "loses queued"),
        ({"ioengine": "io_uring", "registerfiles": 1, "nrfiles": 4, "openfiles": 1}, "registerfiles", "stay open"),
        ({"blockalign": 100}, "blockalign", "multiple of 512"),
        ({"iomem_align": 100}, "iomem_align", "multiple of 512"),
        ({"rw": "randread", "blockalign": "64k", "size": "40k"}, "size", "smaller than one 64k"),
        ({"random_distribution": "zipf:1"}, "random_distribution", "zipf:0.99"),
        ({"random_distribution": "pareto:2"}, "random_distribution", "between 0 and 1"),
        ({"random_distribution": "normal:100"}, "random_distribution", "under 100"),
        ({"random_distribution": "zoned:80/20"}, "random_distribution", "each make 100"),
        (MIX | {"bs": "4k,64k", "random_distribution": "zipf:1.2"}, "random_distribution", "past its end"),
        (MIX | {"blockalign": "64k", "random_generator": "lfsr"}, "random_generator", "past its end"),
        (MIX | {"random_distribution": "zoned:100/100", "random_generator": "lfsr"}, "random_generator", "zones"),
        (MIX | {"size": "200k", "random_generator": "lfsr"}, "random_generator", "only 50 blocks"),
    ],
)
def test_it_is_refused_at_its_place(workload, place, said):
    with pytest.raises(BadInput, match=said) as refusal:
        planned(workloads=[workload])
    assert refusal.value.problems[0].place == f"workloads[0].{place}"


@pytest.mark.parametrize(
    "workload",
    [
        MIX | {"rate_iops": "800,200"},
        {"rw": "randrw", "rate_iops": "700,300"},
        {"rw": "randrw", "rwmixread": 2, "rate_iops": "12,500"},
        MIX | DRAWN | {"total_rate": "8m"},
        {"bssplit": "4k/20:8k/"},
        FEW_OPEN | {"runtime": "none"},
        {"preset": "small-files", "fsync": 1},
        {"rw": "randread", "random_distribution": "zoned:60/10:30/20:8/30:2/40"},
        DRAWN | {"rw": "randread", "random_distribution": "zipf:1.2"},
    ],
)
def test_its_sound_neighbour_is_planned(workload):
    assert planned(workloads=[workload]).notices == []


def test_arms_are_not_compared_on_a_latency_that_leaves_out_their_difference():
    arms = ["plain", {"name": "synced", "fio": {"fsync_on_close": 1}}]
    assert planned(arms=arms, workloads=[{"rw": "write"}, {"metric": "latency"}])
    with pytest.raises(BadInput, match=r"workloads\[0\]\.metric: .*fsync_on_close"):
        planned(arms=arms, workloads=[{"rw": "write", "metric": "latency"}])


@pytest.mark.parametrize(("key", "cap"), [("rate_iops", 500), ("rate", "1m,")])
def test_a_cap_that_would_override_the_mix_gets_a_notice(key, cap):
    (notice,) = planned(workloads=[MIX | {key: cap}]).notices
    assert notice.endswith(f"the mix is lost. Use total_{key}.")


def test_an_option_that_acts_in_no_workload_gets_a_notice():
    arms = ["a", {"name": "b", "fio": {"fallocate": "posix", "percentage_random": 50}}]
    (notice,) = planned(arms=arms, workloads=[{"rw": "write"}, {"rw": "randread"}]).notices
    assert notice == "fallocate changes nothing here: it needs files: fresh."


@pytest.mark.parametrize(
    ("workload", "option", "value"),
    [
        (MIX | {"bs": "4k,64k", "total_rate": "10000k"}, "rate", "2048000,8192000"),
        (DRAWN | {"rw": "randread"}, "norandommap", "1"),
        (DRAWN | {"rw": "randread", "norandommap": 0}, "norandommap", "0"),
        ({"rw": "randread", "bs": "16k", "size": "1000k", "random_distribution": "zipf:1.2"}, "size", "992k"),
        ({"rw": "write", "files": "fresh"}, "create_on_open", "1"),
        ({"rw": "write", "files": "fresh", "fallocate": "posix"}, "create_on_open", "0"),
    ],
)
def test_fio_is_given_what_makes_it_do_as_asked(workload, option, value):
    assert job_file(planned(workloads=[workload]))["job0"][option] == value


@pytest.mark.parametrize(
    ("workload", "apart"),
    [
        ({}, False),
        ({"rw": "randread", "nrfiles": 4}, False),
        ({"rate_iops": 100}, False),
        ({"rate_iops": 100, "runtime": "5s"}, True),
        ({"thinktime": "1ms", "runtime": "5s"}, True),
        ({"rw": "write", "files": "fresh"}, True),
        ({"rw": "randrw", "bs": "4k,64k", "norandommap": 0}, True),
    ],
)
def test_the_ramp_is_a_job_of_its_own_only_where_ramp_time_would_spoil_the_trial(workload, apart):
    sections = job_file(planned(workloads=[workload]))
    assert ("ramp0" in sections, "ramp_time" not in sections["job0"]) == (apart, apart)


def test_all_arms_ramp_in_the_same_way():
    plan = planned(arms=[{"name": "files", "fio": {"nrfiles": [1, 2]}}])
    assert ["ramp0" in job_file(plan, arm) for arm in (0, 1)] == [True, True]


@pytest.mark.parametrize("load", [{"rate_iops": 100}, {"total_rate": "1m"}, {"capacity": "peak"}])
def test_a_paced_mix_over_several_files_is_refused_since_fio_crashes_on_it(load):
    assert planned(workloads=[{"rw": "randread", "nrfiles": 4} | load])
    with pytest.raises(BadInput, match=r"workloads\[0\].nrfiles.*fio crashes on a mix"):
        planned(workloads=[{"rw": "randrw", "nrfiles": 4} | load])
