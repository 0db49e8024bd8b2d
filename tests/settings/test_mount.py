"""mount.options: its spellings, its allow-list and its proof. The guest's tests mount with every option."""

import pytest

from flipbench.core.errors import BadInput
from flipbench.core.formats.tasks import ClientReport
from flipbench.core.plugins.setting import BlockEvidence
from flipbench.core.plugins.setting_registry import setting_named
from flipbench.settings.mount_options import BY_FILESYSTEM, OneOf
from tests.planned import planned
from tests.runner.guest import option_cases

NFS = {"kind": "nfs", "server": "files.test", "export": "/bench"}
SMB = {"kind": "smb", "server": "files.test", "share": "bench", "smb_secret": "flipbench/smb-user"}
EXT4, XFS, BTRFS = ({"kind": "ebs", "size": "10g", "filesystem": name} for name in ("ext4", "xfs", "btrfs"))
LUN = {"kind": "fsx-ontap", "volume": "fsvol-0123456789abcdef0", "protocol": "iscsi", "scratch": True}
LUN |= {"admin_secret": "flipbench/ontap"}


@pytest.mark.parametrize(
    ("target", "typed", "value"),
    [
        (NFS, "Soft, lookupcache=positive", "lookupcache=pos,soft"),
        (NFS, "defaults", "defaults"),
        ({"kind": "efs"}, "defaults,noac,noac", "noac"),
        (SMB, "rsize=64k,cache=none", "cache=none,rsize=65536"),
        (EXT4, "commit=600,barrier=0", "commit=600,nobarrier"),
        (XFS, "logbsize=256k", "logbsize=262144"),
        (BTRFS, "compress=zstd", "compress=zstd:3"),
        (LUN, "data=journal", "data=journal"),
    ],
)
def test_options_have_one_spelling(target, typed, value):
    assert planned(target=target, settings={"mount.options": typed}).arms[0].settings == {"mount.options": value}


@pytest.mark.parametrize(
    ("keys", "typed", "said"),
    [
        ({"target": NFS}, "noatime,remount", "'remount' is not among the options allowed for nfs"),
        ({"target": NFS}, "suid", "not among"),
        ({"target": NFS}, "addr=192.0.2.1", "not among"),
        ({"target": NFS}, "nconnect=4", "Use nfs.nconnect"),
        ({"target": NFS}, "timeo=0", "N from 1 to 6000"),
        ({"target": NFS}, "timeo", "Write timeo=N"),
        ({"target": NFS}, "hard,soft", "rule each other out"),
        ({"target": NFS}, "timeo=5,timeo=6", "rule each other out"),
        ({"target": NFS}, "sync=1", "Use one of: sync"),
        ({"target": NFS}, "sync,,soft", "Write options like"),
        ({"target": NFS}, True, "Write options like"),
        ({"target": SMB}, "seal", "Use smb.encryption"),
        ({"target": SMB}, "cache=fast", "Use one of: cache=none"),
        ({"target": SMB, "clients": {"os": "windows"}}, "cache=none", "Windows has no mount options"),
        ({"target": XFS}, "data=journal", "allowed for xfs"),
        ({"target": BTRFS}, "commit=600", "N from 1 to 300"),
        ({}, "noatime", "/data is mounted already"),
    ],
)
def test_what_is_not_allowed_is_refused_with_why(keys, typed, said):
    with pytest.raises(BadInput, match=said) as refusal:
        planned(**keys, settings={"mount.options": typed})
    assert refusal.value.problems[0].place == "settings.mount.options"


def test_a_password_among_the_options_is_not_repeated():
    with pytest.raises(BadInput, match="'password' is not among") as refusal:
        planned(target=SMB, settings={"mount.options": "password=hunter2"})
    assert "hunter2" not in str(refusal.value)


def test_only_options_that_shape_files_give_an_arm_files_of_its_own():
    values = ["defaults", "noatime", "compress=zstd", "noatime,compress=zstd:3", "nodatacow"]
    arms = planned(target=BTRFS, arms=["plain", {"settings": {"mount.options": values}}]).arms
    assert [arm.file_set for arm in arms] == [0, 0, 0, 1, 1, 2]


def proof(value, filesystem, before, after=None):
    shown = [{"filesystem": filesystem, "mount_options": listed} for listed in (before, after or before)]
    report = ClientReport(status="finished", before=shown[0], after=shown[1])
    return setting_named("mount.options", {}).prove(None, value, BlockEvidence(0, [], {"c": report}))


@pytest.mark.parametrize(
    ("value", "filesystem", "listed", "instead"),
    [
        ("strictatime", "ext4", "rw,relatime", "relatime"),
        ("barrier,commit=5", "ext4", "rw,nobarrier,commit=30", "nobarrier,commit=30"),
        ("logbsize=262144", "xfs", "rw,logbsize=32k", "logbsize=32768"),
        ("acregmin=3,noac", "nfs4", "rw,acregmin=0,noac", "acregmin=0,noac"),
        ("rsize=8388608", "cifs", "rw,rsize=4194304", "rsize=4194304"),
        ("nolease", "cifs", "rw", "no nolease"),
        ("discard", "btrfs", "rw,discard=async", "discard=async"),
    ],
)
def test_an_option_that_did_not_hold_is_not_proved(value, filesystem, listed, instead):
    found = proof(value, filesystem, listed)
    assert (found.proved, f"had {instead} before" in found.evidence) == (False, True)


@pytest.mark.parametrize(("value", "proved"), [("noresvport", False), ("soft", True)])
def test_a_source_port_is_not_proved_on_another_mounts_connection(value, proved):
    shown = {"filesystem": "nfs4", "mount_options": "rw,soft,noresvport", "shares_connection": True}
    evidence = BlockEvidence(0, [], {"c": ClientReport(status="finished", before=shown, after=shown)})
    assert setting_named("mount.options", {}).prove(None, value, evidence).proved == proved


def test_options_must_show_both_before_and_after_and_silence_proves_no_default():
    assert proof("noatime", "xfs", "rw,noatime").proved
    assert not proof("noatime", "xfs", "rw,noatime", "rw,relatime").proved
    assert not proof("async", "xfs", None).proved


# Debian has no Lustre.
@pytest.mark.parametrize("filesystem", [name for name in BY_FILESYSTEM if name != "lustre"])
def test_the_guest_mounts_with_every_allowed_option(filesystem):
    tried = {word for value in option_cases.BY_FILESYSTEM[filesystem] for word in value.split(",")}
    names = {word.partition("=")[0] for word in tried}
    for option in BY_FILESYSTEM[filesystem]:
        assert set(option.names) <= names
        # There are 50 ways to compress, and they are all shown alike.
        if isinstance(option, OneOf) and "compress" not in option.names:
            assert set(option.words) <= tried
