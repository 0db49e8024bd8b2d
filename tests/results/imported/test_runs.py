"""Each way in which fio's output has been misread, and the right reading."""

import json

import pytest

from flipbench.results.imported.inspection import inspect_run
from flipbench.results.imported.runs import read_output
from flipbench.results.imported.terminal import render_run
from tests.results.imported.samples import (
    CLOSING,
    codes,
    document,
    entry,
    job_lines,
    normal,
    opening,
    run,
    runs,
    side,
    terse,
)

FORMATS = {"normal": normal(), "json": document(entry()), "terse": terse()}


def iops(found):
    return round(found.groups[0].rates["read"][0])


def read_line(line):
    return run(f"job: (groupid=0, jobs=1): err= 0: pid=7: Mon Jan  5\n{line}\n").groups[0].flows["read"]


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\r\n").encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: b"first test\n" + text.encode("utf-16"),
        lambda text: f"測定\n{text}".encode("cp932"),
        lambda text: f"\x1b[32mme@box\x1b[0m$ ./go\nJobs: 1 (f=1): [r(1)][9.0%][eta 00m:09s]{text}$ ".encode(),
        lambda text: "".join(f"2026-01-05T10:00:00.1Z {line}\n" for line in text.splitlines()).encode(),
        lambda text: "".join(f"> {line}\n" for line in text.splitlines()).encode(),
    ],
)
def test_every_format_reads_the_same_however_it_was_saved(form, save):
    found = run(save(FORMATS[form]))
    flow = found.groups[0].flows["read"]
    assert (found.form, found.version, found.groups[0].failure) == (form, "3.36", None)
    assert (flow.ios, flow.bytes, flow.seconds) == (10_000, 40_960_000, 10)


def test_text_around_json_is_kept_as_a_finding():
    found = run(f"disk0: rounded down\n{document(entry())}all done\n")
    assert (iops(found), codes(found)) == (1000, ["fio-message"])
    assert "rounded down" in found.findings[0].message
    assert "all done" in found.findings[0].message


def test_a_message_or_a_c_nan_inside_json_does_not_spoil_it():
    text = document(entry()).replace('"mean" : 0,', '"mean" : -nan,')
    found = run(text.replace('      "groupid"', 'fio: terminating on signal 15\n      "groupid"'))
    assert (iops(found), codes(found)) == (1000, ["interrupted"])


def test_json_saved_again_by_another_tool_is_read():
    wrapped = {"host": "a", "results": [json.loads(document(entry()))]}
    assert iops(run(json.dumps(wrapped, sort_keys=True))) == 1000


@pytest.mark.parametrize(
    "text",
    [
        document(entry(500, seconds=5), at=105) + document(entry(), at=110),
        document(entry(500, seconds=0.4), at=100.4) + document(entry(seconds=0.8), at=100.8),
        opening() + job_lines(iops=500, seconds=5) + CLOSING + job_lines() + CLOSING,
        terse(500, 5) + terse(990, 9.99) + terse(),
    ],
)
def test_interim_reports_are_one_run_and_the_last_counts(text):
    found = run(text)
    assert iops(found) == 1000
    assert "interim" in found.notes[-1]


@pytest.mark.parametrize(
    "text",
    [
        document(entry(900), at=110) + document(entry(), at=120.4),
        document(entry(900), at=110) + document(entry(), at=110.1),
        document(entry(900, seconds=0.2), at=100) + document(entry(seconds=0.2), at=100.5),
        normal(iops=900) + normal(),
        job_lines(iops=900, pid=1) + CLOSING + job_lines(pid=2) + CLOSING,
        terse(900) + terse(),
        terse(900, percent=25, disks=[1]) + terse(percent=25, disks=[2]),
    ],
)
def test_repeats_in_one_file_stay_apart(text):
    assert [iops(found) for found in runs(text)] == [900, 1000]


@pytest.mark.parametrize("disks", [[], [5], [5, 6, 7]])
def test_terse_jobs_that_ran_together_are_summed_with_any_number_of_disks(disks):
    assert iops(run(terse(400, percent=40, disks=disks) + terse(600, percent=60, disks=disks))) == 1000


@pytest.mark.parametrize("second", [250, 225])
def test_terse_repeats_of_several_jobs_without_disks_end_where_their_bandwidth_is_made_up(second):
    found = runs(terse(250, percent=25) * 4 + terse(second, percent=25) * 4)
    assert [*map(iops, found)] == [1000, 4 * second]


def test_terse_jobs_that_ended_apart_are_one_run_though_their_shares_pass_the_whole():
    (group,) = run(terse(800, seconds=2, percent=80) * 3 + terse(520, percent=52)).groups
    assert len(group.jobs) == 4


def test_one_run_in_three_formats_is_one_run():
    assert run(opening() + terse() + document(entry()) + job_lines() + CLOSING).form == "json"


@pytest.mark.parametrize("total", [[], [entry(1700, jobname="All clients")]])
def test_clients_are_summed_and_their_total_is_never_added(total):
    assert iops(run(document(entry(hostname="a"), entry(hostname="b"), *total, key="client_stats"))) == 2000


def test_clients_in_text_are_summed_even_with_one_process_id_and_interim_reports():
    hosts = "".join(f"hostname={host}, be=0, 64-bit, os=Linux, fio=fio-3.36, flags=1\n" for host in "ab")
    reports = [job_lines(iops=rate, seconds=s) + CLOSING for rate, s in [(10, 5), (20, 5), (900, 10), (1100, 10)]]
    assert iops(run(hosts + "".join(reports) + job_lines("All clients", iops=1990, pid=0))) == 2000


@pytest.mark.parametrize(
    "results",
    [
        document(entry(hostname="a"), entry(hostname="b"), key="client_stats"),
        terse() + terse(),
        terse() + terse() + terse(2000, name="All clients"),
    ],
    ids=["json", "terse", "terse with total"],
)
def test_servers_that_each_say_they_are_starting_are_one_run(results):
    found = run("<a> Starting 1 process\n<b> Starting 1 process\n<b> \n" + results)
    assert (iops(found), codes(found)) == (2000, [])


def test_terse_lines_are_gathered_by_the_total_that_follows_them():
    assert [*map(iops, runs((terse() + terse() + terse(2000, name="All clients")) * 2))] == [2000, 2000]


def test_iops_that_are_not_a_number_come_from_the_count():
    assert iops(run(document(entry(read=side(1000) | {"iops": float("nan")})))) == 1000


def test_half_a_character_in_a_name_can_be_printed():
    assert "job?" in inspect_run("f", run(document(entry(jobname="job\ud800")))).model_dump_json()


def test_a_servers_interim_reports_in_json_are_not_more_jobs():
    entries = (entry(500, seconds=5, hostname="a"), entry(hostname="a"))
    assert iops(run(document(*entries, key="client_stats"))) == 1000


def test_options_that_do_not_fit_the_bytes_per_io_are_not_believed():
    found = run(document(entry(kib=64, options={"bs": "4k", "iodepth": "8"})))
    assert (found.groups[0].work.get("bs"), found.groups[0].work.get("iodepth")) == ("64k", "8")
    assert "do not fit" in found.notes[0]
    assert run(document(entry(job_runtime=30_000))).groups[0].pattern == "randread+others"


def test_an_option_is_the_jobs_then_the_global_then_the_default_and_may_repeat():
    text = document(entry(options={"size": "1G"}), shared={"size": "2g", "direct": "1"})
    work = run(text.replace('"size" : "1G"', '"size" : "3g", "size" : "1024M"')).groups[0].work
    assert [work.get(option) for option in ("size", "direct", "iodepth")] == ["1g", "1", "1"]


def test_fio_2_json_counts_kib_and_microseconds():
    old = {"io_bytes": 40000, "bw": 4000, "iops": 1000, "runtime": 10000, "lat": {"mean": 250.0}}
    old["clat"] = {"percentile": {"99.000000": 800, "0.00": 0}, "bins": {"FIO_IO_U_PLAT_BITS": 6}}
    flow = run(document(entry(read=old))).groups[0].flows["read"]
    assert (flow.bytes_per_second, flow.latency_mean_us, flow.percentiles_us) == (4_096_000, 250, {"99": 800})


@pytest.mark.parametrize(
    ("line", "bytes_per_second"),
    [
        ("  read : io=40000KB, bw=4000.0KB/s, iops=1000, runt= 10000msec", 4_096_000),
        ("  read : io=80000 B, bw=8000 B/s, iops=2 , runt= 10000msec", 8000),
        ("  read : io=40000KB, bw=4000.0KB/s, iops=1000,\nrunt= 10000msec", 4_096_000),
        ("  read: IOPS=0, BW=512B/s (512B/s)(5120B/10000msec)", 512),
        ("  read: IOPS=1000, BW=31.3Mibit/s (32.8Mbit/s)(39.1MiB/10000msec)", 4_096_000),
        ("  read: IOPS=1000, BW=4096kB/s (4000KiB/s)(41.0MB/10000msec)", 4_096_000),
        ("  read: IOPS=2048, BW=2048Mi (2147M)(20.0GiB/10000msec)", 2**31),
    ],
)
def test_the_unit_is_read_on_every_line(line, bytes_per_second):
    assert read_line(line).bytes_per_second == pytest.approx(bytes_per_second, rel=1e-3)


def test_the_most_exact_figure_is_used():
    line = "  read: IOPS=12.3k, BW=48.2MiB/s (50.5MB/s)(2892MiB/60000msec)"
    assert read_line(line).iops == pytest.approx(12_339.2)
    assert read_line(f"{line}\n  issued rwts: total=740400,0,0,0 short=0,0,0,0").ios == 740_400
    assert read_line(f"{line}\n  issued rwts: total=800000,0,0,0 short=0,0,0,0").iops == pytest.approx(12_339.2)


def test_a_lost_carry_in_fios_rounding_is_not_believed():
    assert read_line("  read: IOPS=13.0k, BW=54.6MiB/s (57.3MB/s)(3277MiB/60000msec)").iops == pytest.approx(
        13_982, 1e-3
    )


def test_percentiles_keep_their_unit_and_are_not_taken_for_their_neighbours():
    expected = {"50": 2000, "90": 3000, "99": 4000, "99.9": 6000, "99.99": 7000}
    assert run(normal()).groups[0].flows["read"].percentiles_us == expected


def test_percentiles_of_several_jobs_come_from_merged_bins_or_not_at_all():
    jobs = [entry(read=side(10, clat_ns={"bins": {latency: 100}})) for latency in ("1000", "9000")]
    figures = inspect_run("f", run(document(*jobs))).groups[0].read
    assert (figures.latency_p50_us, figures.latency_p99_us) == (1, 9)
    assert inspect_run("f", run(document(entry(), entry()))).groups[0].read.latency_p99_us is None


def test_a_percentile_in_the_last_bin_is_shown_as_at_least():
    slow = side(1, clat_ns={"percentile": {"99.000000": 17_112_760_320}})
    assert "≥ 17.1 s" in render_run(inspect_run("f", run(document(entry(read=slow)))))


def test_a_latency_far_longer_than_the_run_is_left_out():
    found = run(normal().replace("avg=1000.00", "avg=756537530850.00"))
    assert found.groups[0].flows["read"].latency_mean_us is None
    assert "left out" in found.notes[0]


def test_unified_reporting_is_not_taken_for_reads():
    job = {"jobname": "job", "job options": {"rw": "randrw"}, "mixed": side(1000)}
    assert [*run(document(job)).groups[0].flows] == ["mixed"]


def test_jobs_that_end_apart_get_a_note_with_the_rate_over_the_whole_time():
    found = run(document(entry(2000, seconds=5), entry()))
    assert (iops(found), found.groups[0].flows["read"].iops) == (3000, 2000)
    assert "7.81 MiB/s" in found.notes[0]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "empty"),
        ("dear diary", "no fio results"),
        ('{"jobs": [1, 2]}', "no fio results"),
        ("[global]\nrw=read\n", "job file"),
        ("   READ: bw=1MiB/s (1MB/s)", "closing totals"),
        (document(entry())[:300], "cut off"),
        (document(entry(read=side(1, runtime=-1))), "impossible"),
        (terse()[:200], "cut short"),
        (normal().partition("msec)")[0], "cut short"),
        ('{"fio version": ' + "[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_text_without_results_gives_the_reason(text, reason):
    output = read_output(text.encode())
    assert not output.runs
    assert reason in output.faults[0]


def test_a_cut_report_does_not_hide_the_whole_ones_around_it():
    output = read_output((document(entry(900)) + document(entry())[:300] + "\n" + normal()).encode())
    assert ([iops(found) for found in output.runs], len(output.faults)) == ([900, 1000], 1)


@pytest.mark.parametrize("form", FORMATS)
def test_wherever_the_text_is_cut_the_figures_are_right_or_absent(form):
    for length in range(len(FORMATS[form])):
        output = read_output(FORMATS[form][:length].encode())
        assert output.faults or all(codes(found) or iops(found) == 1000 for found in output.runs)
        assert all(iops(found) == 1000 for found in output.runs if found.groups)
