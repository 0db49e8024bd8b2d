"""The storage beneath a folder, from a made-up table of mounts and a made-up sysfs."""

import os

import pytest

from flipbench.loading import devices
from flipbench.loading.devices import Backing, backing_of, shared_part
from flipbench_runner.mounts import mount_table


@pytest.fixture
def mount(tmp_path, monkeypatch):
    monkeypatch.setattr(mount_table, "PROC_MOUNTS", tmp_path / "mounts")
    monkeypatch.setattr(devices, "SYS", tmp_path / "sys")

    def add(name, source, filesystem, options="rw"):
        (tmp_path / name).mkdir()
        with (tmp_path / "mounts").open("a") as table:
            table.write(f"{source} {tmp_path / name} {filesystem} {options} 0 0\n")
        return str(tmp_path / name)

    return add


@pytest.mark.parametrize(
    ("one", "other", "shared"),
    [
        (("nas:/vol", "nfs4", "addr=10.0.0.1"), ("nas.example.com:/vol/", "nfs", "addr=10.0.0.1"), "export"),
        (("nas:/vol", "nfs4", "addr=10.0.0.1"), ("nas:/other", "nfs4", "addr=10.0.0.1"), "server"),
        (("nas:/vol", "nfs4", "addr=10.0.0.1"), ("filer:/vol", "nfs4", "addr=10.0.0.2"), None),
        (("[fd00::1]:/vol", "nfs4", "addr=fd00::1"), ("//nas/vol2", "cifs", "addr=fd00::1"), "server"),
        (("//NAS/Share", "cifs"), ("//nas/share/below", "cifs"), "export"),
        (("tank/a", "zfs"), ("tank/b", "zfs"), "pool"),
        (("tank/a", "zfs"), ("fast/a", "zfs"), None),
        (("tmpfs", "tmpfs"), ("tmpfs", "tmpfs"), None),
    ],
)
def test_two_mounts_share_an_export_a_server_or_a_pool(mount, one, other, shared):
    assert shared_part(backing_of(mount("a", *one)), backing_of(mount("b", *other))) == shared


def test_an_overlay_is_on_the_storage_of_its_upper_folder(mount):
    upper = mount("upper", "tank/a", "zfs")
    assert backing_of(mount("seen", "overlay", "overlay", f"rw,upperdir={upper}")) == Backing(pool="tank")
    assert backing_of(mount("unseen", "overlay", "overlay", "rw,upperdir=/no/such/folder")) == Backing()


def test_partitions_and_mapped_devices_lead_to_whole_disks(mount, tmp_path):
    folder, block = mount("a", "/dev/mapper/data", "ext4"), tmp_path / "sys" / "devices"
    for partition in ("sda/sda1", "sda/sda2", "sdb/sdb1"):
        (block / partition).mkdir(parents=True)
        (block / partition / "partition").touch()
    (block / "dm-0" / "slaves").mkdir(parents=True)
    for partition in ("sda/sda2", "sdb/sdb1"):
        (block / "dm-0" / "slaves" / partition[4:]).symlink_to(block / partition)
    number = os.stat(folder).st_dev
    link = tmp_path / "sys" / "dev" / "block" / f"{os.major(number)}:{os.minor(number)}"
    link.parent.mkdir(parents=True)

    def backing_on(device):
        link.unlink(missing_ok=True)
        link.symlink_to(block / device)
        return backing_of(folder)

    assert backing_on("dm-0").disks == {"sda", "sdb"}
    assert shared_part(backing_on("sda/sda1"), backing_on("sda/sda2")) == "disk (sda)"
    assert shared_part(backing_on("dm-0"), backing_on("sdb/sdb1")) == "disk (sdb)"
    assert shared_part(backing_on("sda/sda1"), backing_on("sdb/sdb1")) is None
