"""Other people's files, against the figures that their manifest gives."""

import json

import pytest

from flipbench.results.imported.comparing import compare_paths
from flipbench.results.imported.inspection import inspect_run
from flipbench.results.imported.terminal import render_run
from tests.results.imported.samples import codes, run, runs

CODES = {"io_error": "io-error", "setup_error": "io-error", "no_io": "no-io", "interrupted": "interrupted"}


def test_every_file_reads_as_its_manifest_says(shared):
    folder = shared / "fio" / "results"
    for listed in json.loads((folder / "manifest.json").read_text()):
        name = listed["file"]
        found = runs((folder / name).read_bytes())
        first = inspect_run(name, found[0])
        assert (len(found), len(first.groups)) == (listed["runs"], listed["groups"]), name
        assert (first.fio_version and first.fio_version.partition("-")[0]) == listed["fio_version"], name
        assert {way for group in found[0].groups[:1] for way in group.flows} == listed["expected"].keys(), name
        for way, expected in listed["expected"].items():
            figures = getattr(first.groups[0], way).model_dump(include=set(expected))
            assert figures == pytest.approx(expected, rel=listed["tolerance"]), name
        errors = {finding.code for finding in first.findings if finding.severity == "error"}
        wanted = {CODES[problem] for problem in listed["problems"]}
        assert errors == wanted | ({"lost-job"} if "client-err22" in name else set()), name
        assert max(map(len, render_run(first).splitlines())) <= 80


def test_the_published_smb_comparison_is_read_rightly(shared):
    folder = shared / "fio" / "published" / "smb-encryption"
    result = compare_paths([f"off={folder / 'off'}", f"on={folder / 'on'}"], [], None)
    found = {comparison.workload: comparison for comparison in result.comparisons}
    assert len(found) == 10
    for name in ("randread-4k", "randread-16k"):
        invalid = found.pop(name)
        assert (invalid.verdict, invalid.change, codes(invalid)) == ("invalid", None, ["options-differ"])
    changes = [round(100 * found[name].change, 1) for name in ("randread-64k", "randwrite-4k", "randwrite-16k")]
    assert changes == [-21.5, -3.9, -3.8]
    assert codes(found.pop("randread-64k")) == ["sampled-average-off", "single-run"]
    assert {(c.verdict, c.interval, *codes(c)) for c in found.values()} == {("undecided", None, "single-run")}
    assert codes(run((folder / "lost-job.txt").read_bytes())) == ["lost-job"]
