"""Inside the guest: real Samba and nfs-ganesha, and their own view of their clients."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

PASSWORD = """ it's "a, b" $HOME,,\\ é=;#` """
ADDRESS, NAME = "10.0.0.1", "files.test"
ODD_NAME = "odd $(name) & 'co'"
FILES = Path("/srv")

SAMBA = f"""
[global]
interfaces = "{ADDRESS};capability=RSS,speed=10000000000"
smb ports = 445
load printers = no
disable spoolss = yes
log file = /out/samba.log
private dir = /run/samba
lock directory = /run/samba
state directory = /run/samba
cache directory = /run/samba
pid directory = /run/samba
ncalrpc dir = /run/samba/ncalrpc
realm = TEST
kerberos method = dedicated keytab
dedicated keytab file = /etc/krb5.keytab
username map = /etc/samba/users
read only = no
path = {FILES}/smb
[bench]
[{ODD_NAME}]
[sealed]
server smb encrypt = required
"""
_GANESHA = f"""
NFS_CORE_PARAM {{ Enable_NLM = false; Enable_RQUOTA = false; Protocols = 3, 4; mount_path_pseudo = true; }}
NFSV4 {{ Graceless = true; Only_Numeric_Owners = true; }}
NFS_KRB5 {{ Active_krb5 = false; }}
EXPORT_DEFAULTS {{ Access_Type = RW; Squash = No_Root_Squash; SecType = sys; Protocols = 3, 4; }}
EXPORT {{ Export_Id = 1; Path = {FILES}/nfs; Pseudo = /bench; FSAL {{ Name = VFS; }} }}
EXPORT {{ Export_Id = 2; Path = {FILES}/small; Pseudo = /small; FSAL {{ Name = VFS; }}
  MaxRead = 65536; PrefRead = 65536; }}
"""
_KERBEROS = f"""
[libdefaults]
default_realm = TEST
dns_lookup_kdc = false
dns_canonicalize_hostname = false
rdns = false
[realms]
TEST = {{
  kdc = {ADDRESS}
  database_name = /run/principal
  key_stash_file = /run/stash
  disable_pac = true
}}
"""


def sh(*command, **options):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def mount_files():
    """Gives the servers a disk for their files."""
    [disk] = [
        path.parents[1].name for path in Path("/sys/block").glob("*/device/serial") if "servers" in path.read_text()
    ]
    for folder in (FILES, Path("/etc/samba"), Path("/run/samba"), Path("/run/rpcbind"), Path("/var/log/samba")):
        folder.mkdir()
    sh("mkfs.ext4", "-q", f"/dev/{disk}")
    sh("mount", "-t", "ext4", f"/dev/{disk}", FILES)
    for name in ("smb", "nfs", "small"):
        (FILES / name).mkdir()


def start():
    mount_files()
    Path("/etc/samba/smb.conf").write_text(SAMBA)
    Path("/etc/samba/users").write_text("root = WORKGROUP\\GUEST$\n")
    Path("/etc/ganesha.conf").write_text(_GANESHA)
    sh("smbpasswd", "-s", "-a", "root", input=f"{PASSWORD}\n{PASSWORD}\n")
    subprocess.run(["rpcbind"], check=True)
    subprocess.Popen(["smbd", "--foreground"], stdin=subprocess.DEVNULL)
    subprocess.Popen(
        ["ganesha.nfsd", "-F", "-f", "/etc/ganesha.conf", "-L", "/out/ganesha.log", "-p", "/run/ganesha.pid"]
    )
    for port in (445, 2049):
        await_port(port)


@contextlib.contextmanager
def samba_with(line):
    """As on any server, the change reaches only new connections."""

    def configure(text):
        Path("/etc/samba/smb.conf").write_text(text)
        os.kill(int(Path("/run/samba/smbd.pid").read_text()), signal.SIGHUP)

    configure(SAMBA.replace("[global]", f"[global]\n{line}"))
    try:
        yield
    finally:
        configure(SAMBA)


def join_a_realm():
    """Gives this machine the key of its own account, as joining a domain does, and Samba the key of its name."""
    Path("/etc/krb5.conf").write_text(_KERBEROS)
    Path("/etc/request-key.conf").write_text("create cifs.spnego * * /usr/sbin/cifs.upcall %k\n")
    sh("kdb5_util", "create", "-s", "-P", "master")
    orders = [f"{order} {name}" for name in ("GUEST$", f"cifs/{NAME}") for order in ("addprinc -randkey", "ktadd")]
    sh("kadmin.local", input="\n".join(orders) + "\n")
    subprocess.run(["krb5kdc"], check=True)


def tcp_connections(port):
    """Established ones to that port, by the kernel's table of sockets."""
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    return sum(row[2].endswith(f":{port:04X}") and row[3] == "01" for row in rows)


def samba_view(share):
    """How Samba says that the share's one connection is protected."""
    # Samba 4.17's smbstatus crashes on listing some open files, so it is never asked for those.
    trees, sessions = (json.loads(sh("smbstatus", "--json", only)) for only in ("--shares", "--processes"))
    [tree] = [tree for tree in trees["tcons"].values() if tree["service"] == share]
    session = sessions["sessions"][tree["session_id"]]
    return {"dialect": session["session_dialect"], "encryption": tree["encryption"], "signing": tree["signing"]}


def await_port(port):
    for _ in range(600):
        with socket.socket() as probe:
            if probe.connect_ex((ADDRESS, port)) == 0:
                return
        time.sleep(0.2)
    raise TimeoutError(f"Nothing listens on port {port}")
