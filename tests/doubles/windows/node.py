"""A Windows node as the runner's scripts see it: real PowerShell, and mocked cmdlets over a readable state."""

import json
import struct
import subprocess

from tests.doubles.windows import pwsh

ORIGINALS = {"RequireSecuritySignature": False, "EnableMultiChannel": True, "ConnectionCountPerRssNetworkInterface": 4}


class Host:
    """One PowerShell for many calls, since starting it takes longer than any of them."""

    def __init__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(pwsh.command(pwsh.FOLDER / "host.ps1"), text=True, **pipes)

    def ask(self, order):
        print(json.dumps(order), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def close(self):
        self.process.communicate()


class Node:
    def __init__(self, host):
        self._host = host
        # Each argument list that PowerShell was started with.
        self.commands = []
        self.state = {
            "clock": 0.0,
            "joined": False,
            "cards": [{"rss": True, "queues": 4}],
            "configuration": ORIGINALS | {"EncryptionCiphers": "AES_128_GCM, AES_128_CCM, AES_256_GCM, AES_256_CCM"},
            "server": {
                "name": "nas.corp.example",
                "share": "bench",
                "password": "right",
                "dialect": "3.1.1",
                "has_spn": True,
                "requires_signing": False,
                "requires_encryption": False,
                "most_channels": 16,
                # By their numbers in the protocol, in the server's order.
                "ciphers": [4, 2, 1],
            },
            **{key: [] for key in ("mappings", "sessions", "logins", "tickets", "disks", "partitions", "formatted")},
        }

    @property
    def configuration(self):
        return {name: self.state["configuration"][name] for name in ORIGINALS}

    def add_disk(self, volume, **properties):
        usual = {"IsBoot": False, "IsSystem": False, "IsOffline": True, "IsReadOnly": True, "PartitionStyle": "RAW"}
        serial = f"{volume.replace('-', '')}_00000001."
        identity = {"Number": len(self.state["disks"]), "SerialNumber": serial, "appears_at": 0}
        self.state["disks"].append(identity | usual | properties)

    def negotiate(self, server, port, request):
        """The server's reply to an SMB NEGOTIATE whose last context lists the ciphers."""
        assert (server, port) == (self.state["server"]["name"], 445)
        offered = [number for (number,) in struct.iter_unpack("<H", request[162:])]
        chosen = next(number for number in self.state["server"]["ciphers"] if number in offered)
        return struct.pack("<4s64x2H52xI2H4x2H", b"\xfeSMB", 0x311, 1, 128, 2, 4, 1, chosen)

    def run(self, command, input, **_):
        """In place of subprocess.run."""
        self.commands.append(command)
        answer = self._host.ask({"file": command[-1], "stdin": input.decode("ascii"), "node": self.state})
        self.state = answer["node"]
        return subprocess.CompletedProcess(command, 0, answer["stdout"].encode(), answer["stdout"].encode())
