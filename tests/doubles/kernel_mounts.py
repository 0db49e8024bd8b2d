"""The kernel's NFS and SMB mounts, in this process. A mount moves the server's files to its point, and back."""

import re
from pathlib import Path
from typing import NamedTuple

from flipbench.workflow.engines.local import mounting
from flipbench_runner import machine
from flipbench_runner.mounts import mount_table, nfs, points, programs

ADDRESS = "127.0.0.1"


class MountCall(NamedTuple):
    command: tuple
    stdin: str


class KernelMounts:
    def __init__(self, folder, monkeypatch):
        self.folder, self.mount_calls, self._rows, self._ontap = folder, [], {}, None
        # What mount says in place of mounting, and whether only a lazy umount works.
        self.refusal, self.busy, self._hidden_nconnect = None, False, None
        for name in ("run", "servers", "processes"):
            (folder / name).mkdir(parents=True)
        described = machine.describe() | {"addresses": [ADDRESS]}
        monkeypatch.setattr(machine, "describe", lambda: described)
        monkeypatch.setattr(mounting, "may_mount", lambda: True)
        monkeypatch.setattr(mounting, "_SYSTEM_FOLDERS", [str(folder)])
        for helper in ("mount.nfs", "mount.cifs"):
            (folder / helper).touch(0o755)
        monkeypatch.setattr(mount_table, "PROC_MOUNTS", folder / "mounts")
        monkeypatch.setattr(nfs, "_SERVERS", folder / "connections")
        monkeypatch.setattr(nfs, "_PROCESSES", folder / "processes")
        monkeypatch.setattr(points, "_PARENT", folder / "run")
        monkeypatch.setattr(programs, "run", self._run)
        self._write()

    def serve(self, ontap):
        self._ontap = ontap

    def add_users_mount(self, source, filesystem, options):
        self._rows["/mnt/theirs"] = (source, filesystem, options)
        self._write()

    def add_hidden_mount(self, nconnect):
        """One in another namespace, whose connection every new NFS 4.1 mount joins."""
        self._hidden_nconnect = nconnect
        self._write()

    def start_statd(self):
        (self.folder / "processes/42").mkdir()
        (self.folder / "processes/42/comm").write_text("rpc.statd\n")

    def sources(self):
        return [source for source, _, _ in self._rows.values()]

    def leftovers(self):
        """The studies' mount points, and their files on the servers."""
        return [*self.folder.glob("run/*"), *self.folder.glob("servers/*/*")]

    def _run(self, *command, stdin="", **_):
        if command[0] == "mount":
            self.mount_calls.append(MountCall(command, stdin))
            self._mount(command[2], command[4], *command[-2:])
        elif self.busy and "--lazy" not in command:
            raise programs.ProgramFailed("target is busy")
        else:
            self._unmount(command[-1])
        self._write()

    def _mount(self, kind, options, source, point):
        if self.refusal:
            raise programs.ProgramFailed(self.refusal)
        name = source.rpartition("/")[2]
        if kind == "nfs":
            version = asked[1] if (asked := re.search(r"nfsvers=([\d.]+)", options)) else "4.1"
            # NFS 4 ignores nolock.
            options = (options if version == "3" else options.replace(",nolock", "")) + f",vers={version}"
            options += f",nconnect={self._hidden_nconnect}" if self._hidden_nconnect and version == "4.1" else ""
        if self._ontap and kind == "nfs":
            size_bytes = self._ontap.connect(ADDRESS, f"/{name}", "nfs")
            options += f",rsize={size_bytes},wsize={size_bytes}"
        elif self._ontap:
            name = self._ontap.connect(ADDRESS, name)["volumes"][0]["name"]
        if self._ontap:
            self._ontap.folders[name] = Path(point)
        self._stored = self.folder / "servers" / name
        self._stored.mkdir(exist_ok=True)
        self._stored.replace(point)
        self._rows[point] = (source, "nfs4" if kind == "nfs" else kind, f"{options},addr={ADDRESS}")

    def _unmount(self, point):
        del self._rows[point]
        Path(point).replace(self._stored)
        Path(point).mkdir()
        if self._ontap:
            self._ontap.disconnect(ADDRESS)

    def _write(self):
        rows = [f"{source} {point} {kind} {options} 0 0\n" for point, (source, kind, options) in self._rows.items()]
        (self.folder / "mounts").write_text("".join(rows))
        shown = [options for _, kind, options in self._rows.values() if kind == "nfs4"]
        shown += [f"vers=4.1,addr={ADDRESS}"] if self._hidden_nconnect else []
        count = len({tuple(re.findall(r"\b(?:vers|addr)=[\d.]+", options)) for options in shown})
        (self.folder / "connections").write_text("NV SERVER PORT USE HOSTNAME\n" + "v4 7f000001 801 1 server\n" * count)
