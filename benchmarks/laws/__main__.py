"""`python -m benchmarks.laws [STUDIES [FIRST_SEED [AT_ONCE]]]`. A seed always draws the same study."""

import math
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.laws.run import run_all
from tests.doubles.storage import build_shim

_CHANCE, _LEAST_DECIDED = 0.05, 0.8


def main(count: int = 300, first_seed: int = 0, at_once: int = 12) -> None:
    folder = Path(tempfile.mkdtemp(prefix="laws-"))
    studies_breaking: Counter[int] = Counter()
    twofold: Counter[str | None] = Counter()
    any_broken = 0
    for outcome in run_all(range(first_seed, first_seed + count), folder, build_shim(folder), at_once):
        studies_breaking.update(outcome.broken.keys())
        twofold.update(outcome.twofold)
        any_broken += bool(outcome.broken)
        for law, lines in outcome.broken.items():
            print(
                *(f"seed {outcome.seed} ({outcome.trait}), law {law}: {line}" for line in lines), sep="\n", flush=True
            )
    decided = twofold.pop(None, 0)
    changes = decided + twofold.total()
    print(f"{count} studies, of which {any_broken} broke a law: {dict(studies_breaking)}. Theirs are in {folder}")
    print(f"{decided} of {changes} twofold changes were decided. The others: {dict(twofold)}")
    if any_broken > math.floor(_CHANCE * count) or studies_breaking.keys() & {0, 4}:
        sys.exit("That is more than chance allows.")
    if decided < _LEAST_DECIDED * changes:
        sys.exit(f"Fewer than {_LEAST_DECIDED:.0%} of the twofold changes were decided.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
