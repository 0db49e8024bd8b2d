"""Inside the guest: the kernel's own iSCSI and NVMe targets, shaped like an ONTAP pair, and their view of clients."""

import contextlib
import itertools
import os
import subprocess
import uuid
from pathlib import Path

from servers import sh

# The first is on the node that owns the volume.
PORTALS = ["10.0.0.1", "10.0.0.2"]
_CONFIG = Path("/sys/kernel/config")
_DISK_BYTES = 48 * 2**20
_numbers = itertools.count(1)


def start():
    sh("/boot/busybox", "ip", "address", "add", f"{PORTALS[1]}/32", "dev", "lo")
    sh("modprobe", "-a", "configfs", "iscsi_target_mod", "target_core_file", "iscsi_tcp")
    sh("mount", "-t", "configfs", "none", _CONFIG)
    sh("mount", "-t", "tmpfs", "none", "/dev/shm")
    for folder in ("/etc/iscsi", "/run/lock"):
        Path(folder).mkdir()
    Path("/etc/iscsi/initiatorname.iscsi").write_text("InitiatorName=iqn.1993-08.org.debian:the-node\n")
    Path("/etc/iscsi/iscsid.conf").write_text("node.startup = automatic\nnode.session.initial_login_retry_max = 1\n")
    subprocess.Popen(["iscsid", "--foreground"], stdin=subprocess.DEVNULL)


def new_lun(content=b""):
    """Returns the mount of a new LUN, and the file that holds it."""
    number, serial = next(_numbers), uuid.uuid4().hex[:24]
    file = _new_file(number, content)
    store = _folder(_CONFIG / f"target/core/fileio_0/lun{number}")
    _set(store, {"control": f"fd_dev_name={file},fd_dev_size={_DISK_BYTES}", "enable": 1})
    # With NetApp's company id, the LUN's id is 600a0980 and then its serial, as on ONTAP.
    _set(store, {"wwn/company_id": "0x00a098", "wwn/vpd_unit_serial": f"0{serial}"})
    target, initiator = f"iqn.1992-08.com.netapp:sn.{number}", f"iqn.2005-03.org.open-iscsi:client-{number}"
    for tag, portal in enumerate(PORTALS, 1):
        _set(_folder(store / f"alua/node{tag}"), {"tg_pt_gp_id": tag, "alua_access_type": 1})
        _set(store, {f"alua/node{tag}/alua_access_state": tag - 1})
        group = _folder(_CONFIG / f"target/iscsi/{target}/tpgt_{tag}")
        (_folder(group / "lun/lun_0") / "store").symlink_to(store)
        (_folder(group / f"acls/{initiator}/lun_0") / "lun").symlink_to(group / "lun/lun_0")
        _folder(group / f"np/{portal}:3260")
        _set(group, {"lun/lun_0/alua_tg_pt_gp": f"node{tag}", "attrib/authentication": 0, "enable": 1})
    mount = {"kind": "iscsi", "portals": PORTALS, "target": target, "initiator": initiator}
    return mount | {"device_id": f"naa.600a0980{serial}"}, file


def megabytes_written(mount):
    """Returns what the iSCSI target took in at each portal."""
    ports = sorted((_CONFIG / "target/iscsi" / mount["target"]).glob("tpgt_*/lun/lun_0/statistics/scsi_tgt_port"))
    return [int((port / "write_mbytes").read_text()) for port in ports]


@contextlib.contextmanager
def namespace(content=b""):
    """Gives the mount of a new namespace, and the file that holds it."""
    sh("modprobe", "nvmet_tcp")
    number, identity, nvmet = next(_numbers), str(uuid.uuid4()), _CONFIG / "nvmet"
    file = _new_file(number, content)
    target, host = f"nqn.1992-08.com.netapp:sn.{number}", f"nqn.2014-08.org.nvmexpress:uuid:{uuid.uuid4()}"
    made = [_folder(nvmet / "hosts" / host), subsystem := _folder(nvmet / "subsystems" / target)]
    made.append(_folder(subsystem / "namespaces/1"))
    _set(made[-1], {"device_path": file, "buffered_io": 1, "device_uuid": identity, "enable": 1})
    made.append(subsystem / "allowed_hosts" / host)
    made[-1].symlink_to(nvmet / "hosts" / host)
    for tag, (portal, state) in enumerate(zip(PORTALS, ("optimized", "non-optimized"), strict=True), 1):
        port = _folder(nvmet / f"ports/{tag}")
        _set(port, {"addr_trtype": "tcp", "addr_adrfam": "ipv4", "addr_traddr": portal, "addr_trsvcid": 4420})
        _set(port, {"ana_groups/1/ana_state": state})
        made += [port, port / "subsystems" / target]
        made[-1].symlink_to(subsystem)
    try:
        mount = {"kind": "nvme", "portals": PORTALS, "target": target, "initiator": host}
        yield mount | {"device_id": f"uuid.{identity}"}, file
    finally:
        for path in reversed(made):
            (os.unlink if path.is_symlink() else os.rmdir)(path)


@contextlib.contextmanager
def kernel_without_nvme_multipath():
    def reload(multipath):
        for module in ("nvmet_tcp", "nvme_tcp", "nvme", "nvme_core"):
            sh("modprobe", "-r", module)
        sh("modprobe", "nvme_core", f"multipath={multipath}")
        sh("modprobe", "nvme")

    reload("N")
    try:
        yield
    finally:
        reload("Y")


@contextlib.contextmanager
def multipathd():
    """As on a node that was set up by AWS's guide, it takes every iSCSI disk as soon as it appears."""
    Path("/etc/multipath.conf").write_text("defaults {\n find_multipaths greedy\n}\nblacklist {\n devnode nvme\n}\n")
    daemons = [
        subprocess.Popen(["/usr/lib/systemd/systemd-udevd", "--resolve-names=never"]),
        subprocess.Popen(["multipathd", "-d"]),
    ]
    try:
        while b"idle" not in subprocess.run(["multipathd", "show", "daemon"], capture_output=True).stdout:
            assert daemons[1].poll() is None
        yield
    finally:
        for daemon in daemons:
            daemon.terminate()
            daemon.wait()


def _new_file(number, content):
    file = Path(f"/dev/shm/disk{number}")
    file.write_bytes(content)
    os.truncate(file, _DISK_BYTES)
    return file


def _folder(path):
    path.mkdir(parents=True, exist_ok=True)
    return path


def _set(folder, values):
    for name, value in values.items():
        (folder / name).write_text(f"{value}\n")
