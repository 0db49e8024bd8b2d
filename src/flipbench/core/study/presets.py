"""Presets: workloads that people keep asking for, written as a user would write them."""

from pydantic import JsonValue

from flipbench.core import units
from flipbench.core.errors import BadInput, suggest
from flipbench.core.fio.metadata import DEFAULT_FILES, METADATA_ENGINES

Case = dict[str, JsonValue]


def _crystaldiskmark() -> list[Case]:
    """Returns CrystalDiskMark's cases, long, large and rested enough to repeat well. Writes need the longer rests."""
    cases: list[tuple[str, str, str, int, str, str]] = [
        # name, pattern, block, depth, pause and ramp for writes
        ("SEQ1MQ8T1", "", "1m", 8, "5s", "20s"),
        ("SEQ1MQ1T1", "", "1m", 1, "5s", "20s"),
        ("RND4KQ32T1", "rand", "4k", 32, "20s", "5s"),
        ("RND4KQ1T1", "rand", "4k", 1, "30s", "5s"),
    ]
    return [
        {
            "name": f"{name}-{direction}",
            "rw": pattern + direction,
            "bs": block,
            "iodepth": depth,
            "numjobs": 1,
            "size": "3g",
            "runtime": "60s",
            "pause": pause if direction == "write" else "5s",
            "ramp_time": ramp if direction == "write" else "5s",
        }
        for direction in ("read", "write")
        for name, pattern, block, depth, pause, ramp in cases
    ]


PRESETS: dict[str, list[Case]] = {
    "crystaldiskmark": _crystaldiskmark(),
    "block-size-sweep": [{"rw": ["randread", "randwrite"], "bs": ["4k", "16k", "64k", "256k", "1m"], "numjobs": 4}],
    "mix-sweep": [{"rw": "randrw", "bs": "4k", "rwmixread": [*range(0, 101, 10)], "iodepth": 16, "numjobs": 16}],
    "queue-depth-sweep": [{"rw": "randread", "bs": "4k", "iodepth": [1, 2, 4, 8, 16, 32, 64, 128]}],
    "ingest": [{"name": "ingest", "rw": "write", "bs": "1m", "numjobs": 4, "files": "fresh"}],
    "metadata": [
        {"name": operation, "ioengine": engine, "numjobs": 4, "nrfiles": DEFAULT_FILES}
        for engine, operation in METADATA_ENGINES.items()
    ],
    # Each 16 KiB file is opened, used once and closed, so the metadata round trips dominate.
    "small-files": [
        {
            "name": f"small-files-{direction}",
            "rw": direction,
            "bs": "16k",
            "size": "32m",
            "nrfiles": 2048,
            "openfiles": 1,
            "file_service_type": "sequential",
            "numjobs": 4,
        }
        for direction in ("read", "write")
    ],
}


def preset_named(name: str, place: str) -> list[Case]:
    if units.normalize(name) not in PRESETS:
        raise BadInput(place, f"There is no preset '{name}'. {suggest(name, PRESETS)}")
    return PRESETS[units.normalize(name)]
