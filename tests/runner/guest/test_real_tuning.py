"""Read-ahead, attribute caching, the scheduler and a divided instance store, on a real kernel."""

from tests.runner.guest import boot
from tests.runner.guest.test_real_mounts import findings, guest, pytestmark

__all__ = ["guest", "pytestmark"]


def test_nfs_settings_are_proved_and_a_mount_without_them_has_the_targets_read_ahead(guest):
    first, second, plain = guest("tuning")["nfs"]
    assert findings(first) == findings(second) == {}
    assert set(findings(plain | {"settings": first["settings"]})) == set(first["settings"])
    assert (plain["live"]["read_ahead_bytes"], plain["live"]["pnfs_layouts"]) == (15 * 2**20, 0)


def test_two_arrays_share_the_same_disks_equally_and_each_arm_has_its_own_scheduler(guest):
    seen = guest("tuning")
    assert seen["of_the_model"] == len(boot.DISKS)
    assert seen["sectors"] == [199 * 2048] * 4
    states = [(each["live"]["filesystem"], each["live"]["disk.scheduler"], each["kept"]) for each in seen["disks"]]
    # With one core a disk has one queue, and the kernel then starts it with mq-deadline.
    assert states == [("ext4", "kyber", False), ("xfs", "mq-deadline", False), ("ext4", "mq-deadline", True)]
    assert seen["disks"][0]["live"]["device"] == "raid0 of 2 × QEMU NVMe Ctrl"
