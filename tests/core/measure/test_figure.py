"""The figure in a command's output."""

import pytest

from flipbench.core.measure.figure import read_figure


@pytest.mark.parametrize(
    ("pattern", "output", "value", "resolution"),
    [
        (r"tps = (\S+)", "tps = 1.5\ntps = 1234.5 (without connections)\r\n", 1234.5, 0.1 / 1234.5),
        (r"took (\S+)", "It took 1,234,000.", 1234000, 1 / 1234000),
        (r"^(.*) rows$", " 2.5e3 rows\nbye", 2500, 0.04),
        (r"run=(\d+)-", "run=250-251msec", 250, 0.004),
    ],
)
def test_the_last_match_is_the_figure_and_its_last_digit_the_resolution(pattern, output, value, resolution):
    assert read_figure(pattern, "", output) == pytest.approx((value, resolution))


@pytest.mark.parametrize(
    ("pattern", "output", "said"),
    [
        (r"tps = ([\d.]+)", "tps = 1,234.5", "part of a number"),
        (r"([\d.]+) tps", "1,234.5 tps", "part of a number"),
        (r"(\d+) s", "0.25 s", "part of a number"),
        (r"([\d.]+) s", "gain: -3.5 s", "part of a number"),
        (r"x=([\d.]+)", "x=1.2e6", "part of a number"),
        (r"IOPS=([\d.]+)", "IOPS=12.3k, BW=48MiB/s", "part of a number"),
        (r"m([\d.]+)s", "real\t1m2.345s", "part of a number"),
        (r":([\d.]+)elapsed", "0.01user 10:02.34elapsed", "part of a number"),
        (r"(\S+) s", "1,5 s", "not a number"),
        (r"(\S+) s", "nan s", "not a number"),
        (r"IOPS=(\S+)", "IOPS=12.5k", "not a number"),
        (r"(\S+) s", "0.00 s", "zero"),
        (r"done(\d)?", "done", "not a number"),
    ],
)
def test_what_is_not_one_whole_positive_number_is_refused(pattern, output, said):
    with pytest.raises(ValueError, match=said):
        read_figure(pattern, "", output)


@pytest.mark.parametrize(
    ("unit", "output"),
    [
        ("MB/s", "x=1.2 GB/s"),
        ("MB/s", "x=1.2 B/s"),
        ("", "x=1.2MiB/s"),
        ("ms", "x=1.2 s"),
        ("ms", "x=1.2 µs"),
        ("seconds", "x=1.2 milliseconds"),
        ("s", "x=1.2 min"),
        ("ops/s", "x=1.2 Kops/s"),
        ("Kops/s", "x=950 ops/s"),
        ("Mbit/s", "x=1.2 Gbits/sec"),
        ("Mbit/s", "x=1.2 MB/s"),
    ],
)
def test_a_number_that_is_printed_in_another_unit_is_refused(unit, output):
    with pytest.raises(ValueError, match="printed its figure in"):
        read_figure(r"x=([\d.]+)", unit, output)


@pytest.mark.parametrize(
    ("unit", "output"),
    [
        ("MB/s", "x=1.2 MB/s"),
        ("KiB/s", "x=1.2kB/s"),
        ("ms", "x=1.2 msec"),
        ("us", "x=1.2 μs"),
        ("", "x=1.2 seconds"),
        ("ms", "x=1.2"),
        ("ms", "x=1.2\ns"),
        ("tps", "x=1.2 (without connections)"),
        ("files", "x=1.2 Movies"),
        ("", "x=1.2 messages"),
        ("Mbit/s", "x=1.2 Mbps"),
    ],
)
def test_a_number_in_the_stated_unit_or_in_none_is_read(unit, output):
    assert read_figure(r"x=([\d.]+)", unit, output).value == 1.2


def test_seconds_after_no_whole_minute_are_read():
    assert read_figure(r"m([\d.]+)s", "s", "real\t0m2.345s").value == 2.345
