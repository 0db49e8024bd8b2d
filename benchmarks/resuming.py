"""How often an interval is wrong when a user resumes a study until it is decided, with or without a cancel first."""

import contextlib

from flipbench.core.analysis.resuming import replay
from flipbench.core.errors import BadInput
from tests.core.analysis.test_resuming import TWO, Played

_STUDIES = 1000
_MAX_RESUMPTIONS = 3


def follow(noise: float, change: float, cancel: bool, seed: int) -> tuple[bool, bool, bool]:
    """Returns whether any interval shown was wrong, and whether the study was undecided at first and in the end."""
    study = Played({"noisy": noise}, change, seed, workloads=TWO[1:])
    study.run(counted_blocks=5 + seed % 20 if cancel else 10_000)
    wrong, undecided = False, []
    for attempt in range(_MAX_RESUMPTIONS + 1):
        tally = replay(study.plan, study.evidence)
        found = tally.estimate(tally.questions[0])
        if found and found.changes and not found.changes[0] <= change <= found.changes[1]:
            wrong = True
        undecided.append(study.verdicts() == ["undecided"])
        if not undecided[-1] or attempt == _MAX_RESUMPTIONS:
            break
        with contextlib.suppress(BadInput):
            study.resume()
            study.run()
    return wrong, undecided[0], undecided[-1]


def main() -> None:
    print("| Noise, change | First study | Wrong | Undecided at first | After resuming |\n|---|---|---|---|---|")
    for noise, change, cancel in ((0.06, 0, False), (0.06, 0, True), (0.1, -0.06, False)):
        outcomes = [follow(noise, change, cancel, seed) for seed in range(_STUDIES)]
        shares = " | ".join(f"{sum(column) / _STUDIES:.1%}" for column in zip(*outcomes, strict=True))
        print(f"| {noise:.0%}, {change:+.0%} | {'Cancelled' if cancel else 'Completed'} | {shares} |")


if __name__ == "__main__":
    main()
