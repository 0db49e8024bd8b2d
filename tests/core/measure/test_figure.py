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


@pytest.mark.parametrize(
    ("pattern", "output"),
    [
        (r":([\d.]+)elapsed", "0.01user 1:00:05elapsed"),
        (r"system ([\d.]+)", "0.01system 1:05.20elapsed"),
        (r"real\s+([\d.]+)", "real\t1m5.200s"),
        (r"m([\d.]+)s", "took 1h0m5.2s"),
        (r"([\d.]+)s", "took 1m 5.2s"),
        (r"([\d.]+)s", "took 1min 5.2s"),
        (r"took (\d+)", "took 1 min 5.2 s"),
    ],
)
def test_one_part_of_a_time_is_refused(pattern, output):
    with pytest.raises(ValueError, match="part of a number"):
        read_figure(pattern, "s", output)


@pytest.mark.parametrize(
    ("pattern", "unit", "output"),
    [
        (
            r"([\d.]+) KiB/s",
            "KiB/s",
            "Receiving objects: 5% | 900.00 KiB/s\rReceiving objects: 100% | 2.50 MiB/s, done.",
        ),
        (r"([\d.]+) MB/s", "MB/s", "copied, 1 s, 980 MB/s\rcopied, 2.1 s, 1.1 GB/s\n"),
        (r"IOPS=([\d.]+)k", "", "read: IOPS=12.3k, BW\nwrite: IOPS=1.2M, BW"),
    ],
)
def test_an_earlier_line_does_not_stand_in_for_a_last_one_in_another_unit(pattern, unit, output):
    with pytest.raises(ValueError, match="later"):
        read_figure(pattern, unit, output)


FIO = """\
  read: IOPS=497k, BW=1941MiB/s (2036MB/s)(584MiB/301msec)
    clat (nsec): min=393, max=9534.5k, avg=1479.39, stdev=33139.02
    clat percentiles (nsec):
     |  1.00th=[   516],  5.00th=[   620],
     | 99.00th=[  2384], 99.50th=[ 22400],
  lat (usec)   : 2=46.98%, 4=0.49%
  cpu          : usr=29.33%, sys=50.67%, ctx=1065, majf=0, minf=12
"""


@pytest.mark.parametrize("pattern", [r"clat .*avg=([\d.]+)", r"99.00th=\[ *(\d+)"])
@pytest.mark.parametrize(("unit", "said"), [("us", "in ns, and figure.unit is in us"), ("", "set figure.unit")])
def test_a_unit_in_the_heading_of_a_number_counts(pattern, unit, said):
    with pytest.raises(ValueError, match=said):
        read_figure(pattern, unit, FIO)


@pytest.mark.parametrize(
    ("pattern", "unit", "value"),
    [
        (r"99.00th=\[ *(\d+)", "ns", 2384),
        (r"clat \(nsec\).*avg=([\d.]+)", "", 1479.39),
        (r" 2=([\d.]+)", "", 46.98),
        (r"ctx=(\d+)", "", 1065),
        (r"IOPS=([\d.]+)k", "kIOPS", 497),
        (r"BW=([\d.]+)MiB/s", "", 1941),
    ],
)
def test_fios_figures_are_read_where_their_unit_is_sure(pattern, unit, value):
    assert read_figure(pattern, unit, FIO).value == value


@pytest.mark.parametrize(
    ("pattern", "unit"),
    [
        (r"IOPS=([\d.]+)k?", "kIOPS"),
        (r"IOPS=([\d.]+)k", "IOPS"),
        (r"IOPS=([\d.]+)k", "reads/s"),
        (r"BW=([\d.]+)[KM]iB/s", ""),
    ],
)
def test_fios_figures_are_refused_where_their_unit_is_not(pattern, unit):
    with pytest.raises(ValueError, match=r"figure\.(unit|pattern)"):
        read_figure(pattern, unit, FIO)


def test_a_size_before_a_number_is_not_taken_for_minutes():
    assert read_figure(r"([\d.]+) MB/s", "MB/s", "bs 1m 340 MB/s").value == 340
