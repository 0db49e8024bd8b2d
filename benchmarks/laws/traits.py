"""The ways in which the draw makes one arm's storage worse."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from tests.doubles.storage import Behaviour

_EVERYTHING = ("read", "write", "sync", "metadata")


class Trait(NamedTuple):
    name: str
    # The operations that it slows.
    slows: tuple[str, ...]
    worsen: Callable[[Behaviour], Behaviour]
    # What the storage must be like beforehand.
    prepare: Callable[[Behaviour], Behaviour] = lambda behaviour: behaviour


def _twice_as_slow(usual: Behaviour) -> Behaviour:
    times = ("service_ms", "write_ms", "sync_ms", "create_ms", "stat_ms", "delete_ms", "open_ms", "ms_per_mib")
    return replace(usual, **{name: 2 * getattr(usual, name) for name in times})


STALLS = Trait("stalls", _EVERYTHING, lambda usual: replace(usual, stall_ms=50, period_seconds=0.2))
TRAITS = [
    *[Trait("twice as slow", _EVERYTHING, _twice_as_slow)] * 4,
    Trait("slow reads", ("read",), lambda usual: replace(usual, service_ms=3 * usual.service_ms)),
    Trait("slow writes", ("write",), lambda usual: replace(usual, write_ms=20)),
    Trait("slow syncs", ("sync",), lambda usual: replace(usual, sync_ms=12), lambda b: replace(b, empty_sync_ms=0.02)),
    Trait("slow opens", ("read", "write"), lambda usual: replace(usual, open_ms=10, create_ms=10)),
    Trait("slow first writes", ("write",), lambda usual: replace(usual, first_write_ms=8)),
    STALLS,
    Trait("slow spells", _EVERYTHING, lambda b: replace(b, spell_seconds=0.06, spell_factor=8, period_seconds=0.2)),
    Trait("a slow tail", ("read", "write"), lambda usual: replace(usual, tail_share=0.03, tail_ms=25)),
    Trait("one server", _EVERYTHING, lambda usual: replace(usual, servers=1)),
    Trait("random channels", _EVERYTHING, lambda b: replace(b, random_channels=True), lambda b: replace(b, servers=4)),
    Trait(
        "no compression",
        ("read", "write"),
        lambda usual: replace(usual, compresses=False),
        lambda usual: replace(usual, compresses=True),
    ),
    Trait("a blocking submit", ("read", "write"), lambda usual: replace(usual, blocks_submit=True)),
]
# It shows only in long trials, so a study that draws it has those.
TIRES = Trait("tires", _EVERYTHING, lambda b: replace(b, slow_after_seconds=1, slow_factor=3, recover_seconds=0.1))
