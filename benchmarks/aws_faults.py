"""Throttles and lost replies at every AWS call of every step, and in seeded bursts. A study that leaks stops it.

Usage: python -m benchmarks.aws_faults [SEEDS]
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.aws_faults import KINDS, Bursts, EachOnce, lost_first_login, run_troubled
from tests.doubles.aws import mocked_aws
from tests.workflow.engines.cloud.direct_agent import DirectAgent
from tests.workflow.engines.cloud.harness import Cloud

_MAX_STUDIES = 30


def main() -> None:
    seeds = int(sys.argv[1]) if len(sys.argv) > 1 else 50
    with (
        tempfile.TemporaryDirectory() as folder,
        mocked_aws() as aws,
        Cloud(aws, Path(folder), DirectAgent).running() as cloud,
    ):
        for kind in KINDS:
            trouble, endings = EachOnce(kind, by_step=True), Counter[str]()
            while not endings or (trouble.missed and endings.total() < _MAX_STUDIES):
                record = run_troubled(cloud, trouble)
                endings["lost its first login" if lost_first_login(record) else record.cause or record.status] += 1
            print(f"{kind}: {len(trouble.struck)} calls struck, {len(trouble.missed)} missed; {dict(endings)}")
        endings = Counter(run_troubled(cloud, Bursts(seed)).status for seed in range(seeds))
        print(f"{seeds} studies with bursts left nothing behind: {dict(endings)}")


if __name__ == "__main__":
    main()
