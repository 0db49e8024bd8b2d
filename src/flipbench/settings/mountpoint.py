"""`mountpoint.*`: the flags that Mountpoint for S3 is started with."""

from flipbench.core import units
from flipbench.core.models import Value
from flipbench.core.plugins.setting import Setting
from flipbench.core.plugins.target import Target
from flipbench.settings.client import ClientSetting

_SMALLEST_PART_BYTES = 5 * units.MIB
# Mountpoint lowers a part size that its memory has no room for. This fits in the least that it runs with.
_LARGEST_PART_BYTES = 256 * units.MIB


class _Flag(ClientSetting):
    remedy = "check that mount-s3 on the client is Mountpoint itself, and not a script that changes its flags"


class MountpointThreads(_Flag):
    name = "mountpoint.max_threads"
    description = "The most file operations that it serves at once. Mountpoint's default is 16."

    def parse(self, value: Value) -> int:
        return units.parse_count(value, 1, 4096)


class MountpointThroughput(_Flag):
    name = "mountpoint.throughput_gbps"
    description = "The throughput for which it opens connections. By default, the instance's."

    def parse(self, value: Value) -> int:
        return units.parse_count(value, 1, 3200)


class ReadPartSize(_Flag):
    name = "mountpoint.read_part_size"
    description = "The size of a GET: 5m to 256m. Mountpoint's default is 8m."

    def parse(self, value: Value) -> int:
        return _whole_mib(value, _SMALLEST_PART_BYTES, _LARGEST_PART_BYTES)


class WritePartSize(_Flag):
    name = "mountpoint.write_part_size"
    description = "The size of each part of an upload: 5m to 256m. Mountpoint's default is 8m."
    # An object keeps its parts, and S3 reads fastest along them.
    changes_storage = True

    def parse(self, value: Value) -> int:
        return _whole_mib(value, _SMALLEST_PART_BYTES, _LARGEST_PART_BYTES)


class MountpointCache(_Flag):
    name = "mountpoint.cache"
    description = "The size of a cache of data on the client's root disk, or off."

    def parse(self, value: Value) -> Value:
        if value is False or units.normalize(value) in ("off", "0"):
            return "off"
        return _whole_mib(value, units.MIB, 64 * 1024 * units.GIB)

    def notice(self, target: Target) -> str:
        return (
            "Mountpoint's cache serves direct reads too, and is empty at the start of every trial. To measure it warm, "
            "set a trial.ramp in which the files are read once."
        )


class MetadataTtl(_Flag):
    name = "mountpoint.metadata_ttl"
    description = "How long it trusts what it knows of a file: minimal, indefinite, or a time in whole seconds."

    def parse(self, value: Value) -> Value:
        if (word := units.normalize(value)) in ("minimal", "indefinite"):
            return word
        seconds = units.parse_seconds(value)
        if seconds % 1 or not 1 <= seconds <= 86_400:
            raise ValueError(
                f"{units.shown(value)} will not do. Write minimal, indefinite, or whole seconds up to 24h."
            )
        return int(seconds)


def _whole_mib(value: Value, least: int, most: int) -> int:
    size = units.parse_size(value)
    if size % units.MIB or not least <= size <= most:
        span = f"{units.fio_size(least)} to {units.fio_size(most)}"
        raise ValueError(f"{units.shown(value)} will not do. Write whole MiB from {span}, such as 16m.")
    return size


SETTINGS: list[Setting] = [
    MountpointThreads(),
    MountpointThroughput(),
    ReadPartSize(),
    WritePartSize(),
    MountpointCache(),
    MetadataTtl(),
]
