"""Inside the guest: MIT's KDC with nfs-ganesha, and Samba's domain controller with a Samba file server.

The servers keep their keys and configuration to themselves, so the client has neither.
"""

import functools
import os
import socket
import subprocess
from pathlib import Path

import servers
from servers import FILES, PASSWORD, await_port, sh

# No DNS or hosts file knows these.
NFS_NAME, SMB_NAME = "svm.mit.test", "svm.corp.test"
MIT_PORT = 8888
SHORT_LIFE_SECONDS = 20
_OWN = {**os.environ, "KRB5_CONFIG": "/run/servers.conf", "KRB5_KDC_PROFILE": "/run/servers.conf"}
_KERBEROS = f"""
[libdefaults]
default_realm = MIT.TEST
dns_canonicalize_hostname = false
rdns = false
[logging]
kdc = FILE:/run/kdc.log
[realms]
MIT.TEST = {{
  kdc_listen = {MIT_PORT}
  kdc_tcp_listen = {MIT_PORT}
  database_name = /run/principal
  key_stash_file = /run/stash
}}
"""
_GANESHA = f"""
NFS_CORE_PARAM {{ Enable_NLM = false; Enable_RQUOTA = false; Protocols = 3, 4; mount_path_pseudo = true; }}
NFSV4 {{ Graceless = true; Only_Numeric_Owners = true; }}
NFS_KRB5 {{ PrincipalName = "nfs@{NFS_NAME}"; KeytabPath = /run/nfs.keytab; }}
EXPORT_DEFAULTS {{ Access_Type = RW; Squash = No_Root_Squash; SecType = sys, krb5, krb5i, krb5p; Protocols = 3, 4; }}
EXPORT {{ Export_Id = 1; Path = {FILES}/nfs; Pseudo = /bench; FSAL {{ Name = VFS; }} }}
EXPORT {{ Export_Id = 2; Path = {FILES}/small; Pseudo = /plain; SecType = sys; FSAL {{ Name = VFS; }} }}
"""


@functools.cache
def _start_common():
    servers.mount_files()
    Path("/run/servers.conf").write_text(_KERBEROS)


@functools.cache
def start_nfs():
    _start_common()
    (FILES / "nfs").chmod(0o777)
    sh("kdb5_util", "create", "-s", "-P", "master", env=_OWN)
    orders = [f"addprinc -randkey nfs/{NFS_NAME}", f"ktadd -k /run/nfs.keytab nfs/{NFS_NAME}"]
    orders += ["addprinc +requires_preauth bench", PASSWORD, PASSWORD]
    sh("kadmin.local", input="\n".join(orders) + "\n", env=_OWN)
    subprocess.run(["krb5kdc"], check=True, env=_OWN)
    subprocess.run(["rpcbind"], check=True)
    Path("/etc/ganesha.conf").write_text(_GANESHA)
    command = ["ganesha.nfsd", "-F", "-f", "/etc/ganesha.conf", "-L", "/out/ganesha.log", "-p", "/run/ganesha.pid"]
    subprocess.Popen(command, env=_OWN)
    await_port(2049)


def shorten_tickets():
    sh("kadmin.local", "modprinc", "-maxlife", f"{SHORT_LIFE_SECONDS}s", "bench", env=_OWN)


def kdc_log():
    return Path("/run/kdc.log").read_text()


@functools.cache
def start_directory():
    _start_common()
    controller = {
        "realm": "CORP.TEST",
        "workgroup": "CORP",
        "netbios name": "DC",
        "server role": "active directory domain controller",
        "server services": "kdc",
        "log file": "/out/controller.log",
        "private dir": "/domain/private",
        **dict.fromkeys(("lock directory", "state directory", "cache directory", "pid directory"), "/domain"),
        "ncalrpc dir": "/domain/ncalrpc",
    }
    Path("/domain/smb.conf").write_text("[global]\n" + "".join(f"{k} = {v}\n" for k, v in controller.items()))
    subprocess.Popen(["samba", "--foreground", "--model=single", "-s", "/domain/smb.conf"], env=_OWN)
    own = servers.SAMBA.replace("realm = TEST", "realm = CORP.TEST").replace("/etc/krb5.keytab", "/domain/files.keytab")
    Path("/etc/samba/smb.conf").write_text(own)
    Path("/etc/samba/users").write_text("root = WORKGROUP\\bench\n")
    subprocess.Popen(["smbd", "--foreground"], stdin=subprocess.DEVNULL, env=_OWN)
    for port in (88, 445):
        await_port(port)


def on_the_wire(action):
    """Returns all that crosses the loopback interface while `action` runs."""
    every_protocol, force_buffer_size = 3, 33
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(every_protocol)) as tap:
        tap.setsockopt(socket.SOL_SOCKET, force_buffer_size, 8 * 2**20)
        tap.bind(("lo", 0))
        action()
        tap.setblocking(False)
        packets = []
        try:
            while True:
                packets.append(tap.recv(2**17))
        except BlockingIOError:
            return packets
