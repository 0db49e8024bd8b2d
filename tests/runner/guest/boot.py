"""Boots the guest once under software emulation, and returns what its cases saw. Speeds there mean nothing."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
REPOSITORY = HERE.parents[2]
# `make test-platforms` names another.
KERNEL = REPOSITORY / os.environ.get("GUEST_KERNEL", ".tools/guest")
# By NVMe serial, in another order than their ids. The first holds the servers' files.
DISKS = ["servers", *(f"vol{number:017x}" for number in (5, 3, 1, 7, 2, 6, 4, 9, 8, 10, 11, 12)), "store1", "store2"]
# Several times what a boot takes on an idle machine.
TIMEOUT_SECONDS = 1500
_DISK_BYTES = 400 * 2**20
_FOLDERS = "boot dev etc kernel mnt out proc root run sys test tmp usr var/lib/nfs/ganesha var/log var/tmp"
# Work that is slow to emulate. With addresses that never change, qemu translates each library only once.
_FASTER = "norandmaps mitigations=off cryptomgr.notests init_on_alloc=0 transparent_hugepage=never preempt=none audit=0"
# All that the `flipbench` command is made of, but for what is in /usr. A folder comes before those inside it.
_INSTALLED = sorted({REPOSITORY, Path(sys.prefix), Path(sys.base_prefix)} - {Path("/usr")})
_HOST_FOLDERS = {f"host{number}": str(folder) for number, folder in enumerate(_INSTALLED)}
_TOOLS = os.environ["PATH"] + ":/usr/sbin:/sbin"


def available():
    return (KERNEL / "usr").exists() and shutil.which("qemu-system-x86_64") is not None


def shared(tmp_path_factory, script, **options):
    """Returns a function from the name of a case to what it saw. All xdist workers share one boot of a script."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / f"guest-{script}"
    with open(folder.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        results = seen(folder) if folder.exists() else boot(folder, script, **options)

    def of(case):
        assert "crash" not in results[case], results[case]["crash"]
        return results[case]["seen"]

    return of


def boot(folder, script, cpus=1, disks=DISKS, add_files=None):
    """Runs the script's cases: all, or those named in $GUEST_CASES. `add_files` is given the guest's root folder."""
    (folder / "out").mkdir(parents=True)
    command = ["qemu-system-x86_64", "-accel", "tcg,thread=single", "-cpu", "qemu64", "-smp", str(cpus)]
    command += ["-m", "1024", "-nodefaults", "-nic", "none"]
    command += ["-display", "none", "-no-reboot", "-serial", f"file:{folder / 'console'}"]
    command += ["-kernel", KERNEL / "vmlinuz", "-initrd", _initramfs(folder, script, add_files)]
    command += ["-append", f"console=ttyS0 panic=-1 loglevel=3 {_FASTER}"]
    read_only = {tag: f"{path},readonly=on" for tag, path in {"usr": "/usr", "kernel": KERNEL, **_HOST_FOLDERS}.items()}
    for tag, path in (read_only | {"out": folder / "out"}).items():
        command += ["-virtfs", f"local,mount_tag={tag},security_model=none,multidevs=remap,path={path}"]
    for serial in disks:
        with open(folder / f"{serial}.img", "wb") as image:
            image.truncate(_DISK_BYTES)
        command += ["-drive", f"file={image.name},format=raw,if=none,cache=unsafe,id={serial}"]
        command += ["-device", f"nvme,serial={serial},drive={serial}"]
    try:
        subprocess.run(command, stdin=subprocess.DEVNULL, check=True, timeout=TIMEOUT_SECONDS)
    finally:
        for image in folder.glob("*.img"):
            image.unlink()
    return seen(folder)


def seen(folder):
    logs = [
        path.read_text(errors="replace")[-3000:] for path in (folder / "console", folder / "out/log") if path.exists()
    ]
    assert (folder / "out/seen.json").exists(), "\n".join(["The guest did not finish.", *logs])
    return json.loads((folder / "out/seen.json").read_text())


def _initramfs(folder, script, add_files):
    root = folder / "root"
    for name in _FOLDERS.split():
        (root / name).mkdir(parents=True)
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
    (root / "var/run").symlink_to("/run")
    (root / "etc/mtab").symlink_to("/proc/mounts")
    (root / "etc/passwd").write_text("root:x:0:0::/root:\nnobody:x:65534:65534::/:\n_rpc:x:99:65534::/:\n")
    (root / "etc/group").write_text("root:x:0:\nnogroup:x:65534:\n")
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n10.0.0.1 files.test guest\n")
    (root / "etc/nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
    for name in ("netconfig", "protocols", "services", "mke2fs.conf"):
        shutil.copy(f"/etc/{name}", root / "etc")
    shutil.copy(shutil.which("busybox"), root / "boot")
    shutil.copy(HERE / "init", root)
    for path in HERE.glob("*.py"):
        shutil.copy(path, root / "test")
    (root / "test/arguments").write_text(f"/test/{script}.py {os.environ.get('GUEST_CASES', '')}")
    blank_charts = str(REPOSITORY / "tests/doubles/blank_charts")
    host = {"python": sys.executable, "folders": _HOST_FOLDERS, "blank_charts": blank_charts}
    (root / "test/host.json").write_text(json.dumps(host))
    if add_files:
        add_files(root)
    shutil.copytree(REPOSITORY / "runner/flipbench_runner", root / "test/flipbench_runner")
    # Newer kernels have this checksum built in.
    checksum = [path.stem for path in KERNEL.glob("lib/modules/*/kernel/crypto/crct10dif_generic.ko")]
    modules = _modules("virtio_pci", "9pnet_virtio", "9p", "overlay", *checksum, "nvme")
    for number, module in enumerate(modules):
        shutil.copy(module, root / f"boot/{number:02}.ko")
    names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
    with open(folder / "initramfs", "wb") as archive:
        pack = ["cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0"]
        subprocess.run(pack, input=names.encode(), stdout=archive, cwd=root, check=True)
    return folder / "initramfs"


def _modules(*names):
    """Their files and those of all that they need, in the order of loading."""
    [version] = os.listdir(KERNEL / "lib/modules")
    command = [shutil.which("modprobe", path=_TOOLS), "-d", KERNEL, "-S", version, "--show-depends", "-a", *names]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return dict.fromkeys(line.removeprefix("insmod ").strip() for line in lines if line.startswith("insmod"))
