"""Made-up studies of every shape that a report must read well in."""

from benchmarks.synthetic_bundle import BEGAN_AT, write_bundle
from flipbench.core.formats.findings import new_finding
from flipbench.core.formats.results import Choice, Cost, CostLine, Limit, Regression, ServerFigure, Tiering
from flipbench.core.formats.server_metrics import SERIES, Series, ServerMetrics
from flipbench.core.formats.trials import TierUse
from flipbench.results.bundle import layout

HOSTILE = [
    "<script>document.title='x'</script>",
    '"><img src=x onerror=alert(1)>',
    "</text></svg><a href=//x.example>",
    "=1+1",
    "__proto__",
    "a|b *c* [d](e) `f` \\ @someone",
    "'];datum.x//{{7*7}}\u202e",
]
HOOKS = {"encryption": {"get": "ssh filer-9 show", "set": "ssh filer-9 set"}}
ON_AND_OFF = [{"name": name, "settings": {"hook.encryption": name}} for name in ("off", "on")]
SIZES = ["4k", "16k", "64k", "256k", "1m"]


def reads(**keys):
    return [{"rw": "randread", "bs": "4k", "size": "1g"} | keys]


def amend(bundle, change):
    result = bundle.result()
    change(result)
    bundle.write(layout.RESULT, result)
    return bundle


def encryption(folder):
    """With all that a study on AWS adds: limits, server metrics, cost and a history."""
    effects = [0.99, 0.9, 0.79, 1, 1, 0.94, 0.85, 1, 1, 1]
    workloads = reads(rw=["randread", "randwrite"], bs=SIZES, numjobs=4)
    hooks = {"encryption": HOOKS["encryption"] | {"changes_storage": False}}
    keys = {"name": "encryption", "hooks": hooks, "arms": ON_AND_OFF, "workloads": workloads}
    bundle = write_bundle(folder, keys, lambda workload, arm: effects[workload] ** arm)
    levels = {"cpu_percent": 40, "read_bytes_per_second": 3e8, "read_iops": 9000, "network_percent": 80}
    series = [
        Series(
            target=0,
            name=name,
            label=SERIES[name][0],
            unit=SERIES[name][1],
            points={BEGAN_AT + 60 * n: level * (1 + n % 5 / 20) for n in range(36) if n != 9},
        )
        for name, level in levels.items()
    ]
    bundle.write(layout.SERVER_METRICS, ServerMetrics(series=series))

    def explain(result):
        for m in result.measurements:
            large = m.workload.endswith(("256k", "1m"))
            name, evidence = (
                ("throughput-capacity", "It ran at 98% of 512 MB/s.") if large else ("latency-bound", "It waited.")
            )
            m.limit = Limit(name=name, evidence=evidence, share_used=0.98 if large else None)
            m.server = [ServerFigure(name="cpu_percent", label="Server CPU", unit="%", value=41, interval=(39, 43))]
        for c in result.comparisons:
            if c.workload.endswith(("256k", "1m")):
                c.findings.append(new_finding("capped", "Both arms are at the throughput capacity."))
        result.findings.append(new_finding("fits-in-cache", "The 4 GiB working set fits in the server's memory."))
        result.cost = Cost(usd=0.31, lines=[CostLine(item="Clients", usd=0.31)], prices="List prices.")
        result.ranking = [Choice(arm="off", monthly_usd=412.5)]
        result.regressions = [
            Regression(workload="randread-4k", arm="on", metric="iops", change=-0.12, message="12% below its usual.")
        ]

    return amend(bundle, explain)


def tiering(folder):
    def sample(block):
        for trial in block.trials:
            peak = 2**33 if block.arm == "a" else 2**28
            shares = enumerate((0, 1, 0.7, 0.3, 0.02))
            block.tier_use = [
                TierUse(at=trial.started_at + 40 * n, ssd_bytes=int(peak * left), capacity_pool_bytes=n * 2**31)
                for n, left in shares
            ]

    def land(result):
        result.tiering = [
            Tiering(arm="a", trials=4, peak_ssd_growth_bytes=2**33, drain_seconds=160),
            Tiering(arm="b", trials=4, peak_ssd_growth_bytes=2**28, drain_seconds=20),
        ]

    return amend(write_bundle(folder, {"workloads": reads(rw="write", bs="1m")}, edit=sample), land)


def one_arm(folder):
    workloads = reads(iodepth=[1, 4, 16, 64], expect={"iops": ">= 10000"})
    return write_bundle(folder, {"arms": [{"name": "only"}], "workloads": workloads})


def sixteen_arms(folder):
    arms = [{"name": "depth", "fio": {"iodepth": [*range(1, 17)]}}]
    return write_bundle(folder, {"arms": arms, "stop": {"rounds": 4}}, lambda workload, arm: 1)


def five_hundred_workloads(folder):
    keys = {"workloads": reads(bs=[f"{4 * n}k" for n in range(1, 501)]), "stop": {"rounds": 4}}
    keys["trial"] = {"runtime": "2s"}
    return write_bundle(folder, keys, lambda workload, arm: 1 + arm * (workload - 350) / 1200, noise=0.004, bins=4)


def japanese(folder):
    names = [
        "小さいファイルのランダム読み取り",
        "夜間バックアップの書き込み（本番相当の長い名前のワークロード）",
        "動画",
    ]
    workloads = [reads(name=name)[0] for name in names]
    keys = {"name": "暗号化の影響", "arms": [{"name": "暗号化なし"}, {"name": "暗号化あり"}], "workloads": workloads}
    return write_bundle(folder, keys, lambda workload, arm: 1 - arm * workload * 0.1)


def hostile(folder):
    keys = {
        "name": HOSTILE[0],
        "labels": {"note": HOSTILE[1]},
        "arms": [{"name": name} for name in HOSTILE[:5]],
        "workloads": [reads(name=name)[0] for name in HOSTILE],
        "stop": {"rounds": 2},
    }
    bundle = write_bundle(folder, keys, status="failed", cause=f"\x1b[2J{HOSTILE[1]}\n# heading")
    return amend(bundle, lambda result: result.findings.append(new_finding("io-error", HOSTILE[0], HOSTILE[2])))


def diskmark(folder):
    return write_bundle(folder, {"arms": [{"name": "disk"}], "workloads": [{"preset": "crystaldiskmark"}]})


def long_names(folder):
    """Two baselines, so that the table of verdicts has every column."""
    arms = [
        {"name": "nfs41-nconnect1-baseline"},
        {"name": "nfs41-nconnect16-encrypted-krb5"},
        {"name": "nfs3_nconnect16_no_encryption", "baseline": "nfs41-nconnect16-encrypted-krb5"},
    ]
    workloads = reads(bs=["4k", "1m"], rate_iops=32000) + reads(name="database-log-writer-with-fdatasync", metric="p99")
    keys = {"series": "nightly", "arms": arms, "workloads": workloads, "stop": {"rounds": 4}}
    return write_bundle(folder, keys, lambda workload, arm: 1 - arm * workload * 0.1)


def cut_short(folder):
    """Cancelled before its third arm had a turn."""

    def lose_the_third_arm(block):
        if block.arm == "c":
            block.trials = []

    keys = {"arms": [{"name": name} for name in "abc"]}
    return write_bundle(folder, keys, edit=lose_the_third_arm, most_blocks=4, status="cancelled")


def cancelled(folder):
    return write_bundle(folder, {}, noise=0.1, most_blocks=5, status="cancelled", cause="It was cancelled by hand.")
