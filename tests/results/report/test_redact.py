import pytest

from benchmarks.synthetic_bundle import write_bundle
from flipbench.core.formats.findings import new_finding
from flipbench.core.formats.inventory import ClientMachine, Fleet, Inventory, OntapFacts, TargetFacts
from flipbench.results.bundle import layout
from flipbench.results.bundle.bundles import open_bundle
from flipbench.results.report.formats import render
from flipbench.results.report.redact import redacted
from flipbench.results.report.sources import read_sources
from tests.results.report import studies

SHAPED = [
    "arn:aws:sts::123456789012:assumed-role/Admin/kim",
    "210987654321",
    "fs-0123456789abcdef0",
    "i-0aaaabbbbccccdddd",
    "10.20.30.40",
    "fd00:12::7",
    "svm-0123456789abcdef0.fs-0123456789abcdef0.fsx.us-east-1.amazonaws.com",
    "\\\\filer3\\payroll",
    "C:\\Users\\kim\\fio.txt",
    "/home/kim/results/a.json",
    "s3://corp-bucket/bundles/1",
]


def hide(bundle):
    evidence = bundle.evidence()
    return redacted(bundle.result(), evidence, read_sources(evidence, bundle))


def with_finding(folder, message, **keys):
    bundle = write_bundle(folder, {"stop": {"rounds": 2}} | keys)
    return studies.amend(bundle, lambda result: result.findings.append(new_finding("io-error", message)))


def test_no_format_names_an_account_a_resource_or_a_host(tmp_path):
    keys = {"hooks": studies.HOOKS, "arms": [{"name": "at", "target": {"path": ["/mnt/atlas", "/mnt/borealis"]}}]}
    bundle = with_finding(
        tmp_path,
        f"Saw {', '.join(SHAPED)}, //nas7/q3 merger, /mnt/atlas/plans/x, "
        "Payroll on SVM_tokyo from bench-07 as ops/admin.",
        **keys,
    )
    ontap = OntapFacts(
        hosts={"nas7": "10.9.9.9"}, volume_name="q3 merger", secret="ops/admin", svm_name="svm_tokyo", share="payroll"
    )
    inventory = Inventory(
        targets=[TargetFacts(ontap=ontap)], fleets=[Fleet(clients=[ClientMachine(id="i-0aaaabbbbccccdddd")])]
    )
    bundle.write(layout.INVENTORY, inventory)
    names = [
        "nas7",
        "merger",
        "plans/x",
        "atlas",
        "borealis",
        "bench-07",
        "example.com",
        "filer",
        "kim",
        "tokyo",
        "payroll",
        "ops/admin",
    ]
    names += [str(tmp_path).lower(), "123456789012", "210987654321", "0123456789abcdef0", "10.20.30", "fd00", "corp-"]
    hidden, evidence = hide(bundle), bundle.evidence()
    plain = "".join(render(f, bundle.result(), evidence, read_sources(evidence, bundle)) for f in ("html", "json"))
    assert [name for name in names if name not in plain.lower()] == []
    for form in ("html", "md", "csv", "summary", "json"):
        text = render(form, *hidden).lower()
        assert [name for name in names if name in text] == [], form


def test_arms_that_differ_by_a_hidden_name_stay_apart_with_their_figures(tmp_path):
    bundle = write_bundle(tmp_path, {"arms": [{"name": "at", "target": {"path": ["/mnt/a", "/mnt/b"]}}]})
    result, evidence, _ = hide(bundle)
    (before,), (after,) = bundle.result().comparisons, result.comparisons
    assert (after.baseline, after.arm) == tuple(arm.name for arm in result.arms)
    assert after.baseline != after.arm
    assert (after.change, after.verdict) == (before.change, before.verdict)
    assert len(evidence.good[after.workload, after.arm]) == after.rounds


@pytest.mark.parametrize(
    "message",
    [
        "It ran at 1,200 MiB/s and 30 I/Os, 4.5 ms each (12%/min), at 12:30:45 on Linux 6.1.0 with ONTAP 9.16.1.",
        "Raise trial.runtime, clients.count or nfs.nconnect; see server-metrics.json and read/write p99.9.",
    ],
)
def test_figures_and_our_own_words_are_left_alone(message, tmp_path):
    assert hide(with_finding(tmp_path, message))[0].findings[-1].message == message


def test_a_share_named_like_a_verdict_changes_no_verdict(tmp_path):
    bundle = write_bundle(tmp_path, {})
    bundle.write(layout.INVENTORY, Inventory(targets=[TargetFacts(resources={"share": "worse"})]))
    assert hide(bundle)[0].comparisons[0].verdict == "worse"


def test_a_hook_that_could_not_be_restored_shows_neither_its_command_nor_its_output(tmp_path, study_file, flipbench):
    (tmp_path / "value").write_text("first\nhunter1")
    command = """T='hunter2'; case $FLIPBENCH_VALUE in first*) echo "bad token ($T)." >&2; exit 1;; esac
        printf "$FLIPBENCH_VALUE" > value"""
    study = study_file(hooks={"knob": {"get": "cat value", "set": command}}, settings={"hook.knob": "changed"})
    assert "hunter2" in flipbench("run", study, "--out", "out").stdout
    for form in ("html", "md", "json"):
        text = render(form, *hide(open_bundle(tmp_path / "out")))
        assert ("hook.knob" in text, "hunter" in text) == (True, False), form


def test_a_hook_that_did_not_take_effect_does_not_show_what_was_read_back(tmp_path, study_file, flipbench):
    study = study_file(hooks={"knob": {"get": "echo hunter1", "set": "true"}}, settings={"hook.knob": "changed"})
    flipbench("run", study, "--out", "out")
    assert "hunter1" in (tmp_path / "out" / "report.html").read_text()
    for form in ("html", "md", "json"):
        assert "hunter" not in render(form, *hide(open_bundle(tmp_path / "out"))), form
