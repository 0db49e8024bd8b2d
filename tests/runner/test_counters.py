import os
import subprocess
import sys
import time

import pytest

from flipbench.core.formats.tasks import ClientLoad
from flipbench_runner import linux
from flipbench_runner.counters import Counters

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's /proc")


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Sets the counters of a machine with two cores, two ENA interfaces, a bridge and loopback."""
    (tmp_path / "net").mkdir()
    for name in ("ens5", "ens6"):
        (tmp_path / "class" / name / "device").mkdir(parents=True)
        (tmp_path / "class" / name / "device/driver").symlink_to(tmp_path / "drivers/ena")
    (tmp_path / "drivers/ena").mkdir(parents=True)
    monkeypatch.setattr(linux, "_PROC", tmp_path)
    monkeypatch.setattr(linux, "_INTERFACES", tmp_path / "class")

    def set_counters(busy=0, waiting=0, received=0, sent=0, held=0):
        cores = f"cpu0 {busy} 0 0 0 0 0 {busy} 0 {busy} 0\ncpu1 {busy} 0 0 0 {waiting} 0 0 0 0 0\n"
        (tmp_path / "stat").write_text(f"cpu  9 9 9 9 9 9 9 9 9 9\n{cores}intr 1\n")
        rows = [f"{name:>6}:{received} 1 0 0 0 0 0 0 {sent} 1 0 0 0 0 0 0\n" for name in ("lo", "ens5", "ens6", "br0")]
        (tmp_path / "net/dev").write_text("Inter-|\n face |\n" + "".join(rows))
        statistics = {"bw_in_allowance_exceeded": held, "pps_allowance_exceeded": 7, "tx_timeout": held}
        monkeypatch.setattr(linux, "driver_statistics", lambda interface: statistics)

    return set_counters


def test_the_load_is_the_rise_of_each_counter_since_the_ramp(machine):
    machine()
    counters = Counters()
    machine(busy=100, waiting=100, received=1000, sent=10, held=5)
    counters.restart()
    machine(busy=125, waiting=175, received=4000, sent=30, held=8)
    load = ClientLoad.model_validate(counters.load())
    assert load.cpu_busy_shares == [1, 0.25]
    assert (load.network_received_bytes, load.network_sent_bytes) == (6000, 40)
    assert load.allowances_exceeded == {"bw_in_allowance_exceeded": 6}


@pytest.mark.parametrize(("affinity", "allowed"), [({1}, [1]), ({0, 1}, [])])
def test_the_load_names_the_cores_that_may_be_used_unless_all_may(machine, monkeypatch, affinity, allowed):
    machine()
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: affinity, raising=False)
    assert ClientLoad.model_validate(Counters().load()).allowed_cores == allowed


def test_counters_that_start_again_give_no_figure(machine):
    machine(waiting=50, received=9000, held=9)
    counters = Counters()
    machine(busy=100, waiting=40, received=10, held=1)
    load = ClientLoad.model_validate(counters.load())
    assert (load.network_received_bytes, load.allowances_exceeded, load.cpu_busy_shares) == (None, {}, [1, 1])


def test_a_system_without_proc_has_no_figures(tmp_path, monkeypatch):
    monkeypatch.setattr(linux, "_PROC", tmp_path)
    load = ClientLoad.model_validate(Counters().load())
    assert (load.cpu_busy_shares, load.network_sent_bytes, linux.addresses()) == ([], None, [])


@on_linux
def test_a_core_that_is_kept_busy_shows():
    core = max(os.sched_getaffinity(0))
    spin = f"import os\nos.sched_setaffinity(0, [{core}])\nprint(flush=True)\nwhile True: pass"
    with subprocess.Popen([sys.executable, "-S", "-c", spin], stdout=subprocess.PIPE) as spinner:
        spinner.stdout.readline()
        counters = Counters()
        time.sleep(0.3)
        shares = counters.load()["cpu_busy_shares"]
        spinner.kill()
    assert shares[core] > 0.9


def test_addresses_are_the_machines_own_without_loopback_link_local_or_broadcast(tmp_path, monkeypatch):
    leaves = [
        ("10.0.0.0", "/24 link UNICAST"),
        ("10.0.0.7", "/32 host LOCAL"),
        ("10.0.0.255", "/32 link BROADCAST"),
        ("127.0.0.1", "/32 host LOCAL"),
    ]
    trie = "".join(f"     |-- {address}\n        {route}\n" for address, route in leaves)
    (tmp_path / "net").mkdir()
    (tmp_path / "net/fib_trie").write_text(f"Main:\n  +-- 0.0.0.0/0 3 0 5\n{trie}Local:\n{trie}")
    six = ["20010db8" + "0" * 23 + "7", "fe80" + "0" * 27 + "1", "0" * 31 + "1"]
    (tmp_path / "net/if_inet6").write_text("".join(f"{address} 02 40 00 80 ens5\n" for address in six))
    monkeypatch.setattr(linux, "_PROC", tmp_path)
    assert linux.addresses() == ["10.0.0.7", "2001:db8::7"]


@pytest.mark.parametrize(("line", "group"), [("0::/pod/job", "pod"), ("3:cpu,cpuacct:/docker/abc", "cpu,cpuacct")])
def test_the_pauses_of_a_cpu_quota_are_counted(machine, tmp_path, monkeypatch, line, group):
    """A quota can be on a group above the process's own. In a container, that may be mounted as the root."""
    for folder in ("self", f"groups/{group}"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "self/cgroup").write_text(f"4:memory:/other\n{line}\n")
    monkeypatch.setattr(linux, "_CGROUPS", tmp_path / "groups")
    (tmp_path / "groups" / group / "cpu.stat").write_text("nr_periods 50\nnr_throttled 4\n")
    counters = Counters()
    (tmp_path / "groups" / group / "cpu.stat").write_text("nr_periods 90\nnr_throttled 11\n")
    assert ClientLoad.model_validate(counters.load()).cpu_throttles == 7
