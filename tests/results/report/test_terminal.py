import re

import pytest
from rich.cells import cell_len
from rich.text import Text

from flipbench.core.formats.findings import new_finding
from flipbench.results.report.terminal import print_result
from tests.results.report import studies


@pytest.fixture
def printed(capsys, monkeypatch):
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)

    def show(result):
        print_result(result)
        return capsys.readouterr().out

    return show


@pytest.mark.parametrize("study", ["encryption", "japanese", "hostile", "sixteen_arms", "one_arm", "tiering"])
def test_piped_output_is_plain_and_fits_80_columns(study, tmp_path, printed):
    text = printed(getattr(studies, study)(tmp_path).result())
    assert max(map(cell_len, text.splitlines())) <= 80
    assert not {"\x1b", "\u202e"} & {*text}
    assert "Workload" in text


@pytest.mark.parametrize("width", [40, 60, 80])
def test_no_name_is_broken_inside_a_number(width, tmp_path, printed, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", str(width))
    result = studies.long_names(tmp_path).result()
    for length, comparison in enumerate(result.comparisons):
        comparison.workload = f"randread{'x' * 2 * length}rate_iops32000"
    lines = Text.from_ansi(printed(result)).plain.splitlines()
    table = "\n".join(lines[max(n for n, line in enumerate(lines) if line == "Verdicts") :]).partition("Each arm")[0]
    assert table.count("32000") == len(result.comparisons)
    assert max(map(cell_len, lines)) <= width


def test_a_terminal_gets_colour(tmp_path, printed, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert "\x1b[1;31mworse" in printed(studies.japanese(tmp_path).result())


def test_a_row_has_the_change_its_interval_and_the_verdict(tmp_path, printed):
    result = studies.encryption(tmp_path).result()
    result.comparisons[0] = result.comparisons[0].model_copy(
        update={"change": -0.06, "interval": (-0.1, -0.02), "verdict": "worse", "rounds": 8}
    )
    text = " ".join(printed(result).split())
    assert re.search(r"randread-4k [\d,]+ IOPS [\d,]+ IOPS -6.0% -10.0% to -2.0% worse\*", text)
    assert "* may still be within the margin" in text


def test_a_finding_on_many_workloads_is_said_once(tmp_path, printed):
    text = " ".join(printed(studies.encryption(tmp_path).result()).split())
    assert text.count("Both arms are at") == 1
    assert "randread-256k, randread-1m, randwrite-256k and 1 more: Both" in text


def test_a_finding_names_its_places_only_as_far_as_that_narrows_it_down(tmp_path, printed):
    result = studies.encryption(tmp_path).result()
    for m in result.measurements:
        m.findings = [new_finding("client-bound", "Busy.")]
    result.measurements[1].findings.append(new_finding("drift", "It fell."))
    text = printed(result)
    assert "Every workload: Busy." in text
    assert "randread-4k / on: It fell." in text


@pytest.mark.parametrize("code", ["unpaired", "not-read"])
def test_what_a_comparison_left_out_is_listed_by_name(tmp_path, printed, code):
    result = studies.tiering(tmp_path).result()
    result.findings = [new_finding(code, f"run{number}.txt is left out.") for number in range(5)]
    assert "".join(f"  run{number}.txt is left out.\n" for number in range(5)) in printed(result)


def test_no_case_of_a_finding_is_given_the_figure_of_another(tmp_path, printed):
    result = studies.tiering(tmp_path).result()
    for m, share in zip(result.measurements, (9, 12.5), strict=True):
        m.findings = [new_finding("drift", f"It fell by {share}%.")]
    assert "  a: It fell by 9%.\n  b: It fell by 12.5%.\n" in printed(result)


def test_a_comparison_does_not_repeat_its_measurements_finding(tmp_path, printed):
    result = studies.tiering(tmp_path).result()
    result.measurements[1].findings = [new_finding("drift", "It fell by 9%.")]
    result.comparisons[0].findings = [new_finding("drift", "Under 'a': It fell by 9%. Under 'b': It fell by 9%.")]
    assert printed(result).count("It fell by 9%.") == 1


def test_every_command_that_puts_a_setting_back_is_printed_whole(tmp_path, printed):
    result = studies.cancelled(tmp_path).result()
    commands = [f"vserver cifs security modify -vserver svm{n} " + "-option value " * 6 + "-last" for n in range(5)]
    result.findings = [
        new_finding("not-restored", f"Setting {n} stands.", command) for n, command in enumerate(commands)
    ]
    text = printed(result)
    assert all(command in text for command in commands)
    assert text.splitlines()[1].startswith("This study was cancelled.")


def test_the_crystaldiskmark_grid_is_in_decimal_megabytes(tmp_path, printed):
    result = studies.diskmark(tmp_path).result()
    for m in result.measurements:
        (m.read or m.write).bytes_per_second = 2**20 if m.read else 5e8
    rows = [line.split() for line in printed(result).splitlines() if line.startswith(("SEQ", "RND"))]
    cases = ("SEQ1M Q8T1", "SEQ1M Q1T1", "RND4K Q32T1", "RND4K Q1T1")
    assert rows == [[*case.split(), "1.05", "500.00"] for case in cases]
