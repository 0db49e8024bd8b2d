import pytest

from tests.results.imported.samples import normal, run


def work(transcript):
    return run(transcript + "\n" + normal()).groups[0].work


@pytest.mark.parametrize(
    "transcript",
    [
        "$ sudo /usr/bin/fio --name=job --rw=randread --size=1G --direct=1 | tee out.txt",
        "# fio -name=job -rw=randread -size=1024m -direct=1 > out 2>&1",
        "$ fio --name 'job' \\\n>  --rw randread --size 1g \\\n>  --buffered=0",
        'PS C:\\> & "C:\\Program Files\\fio\\fio.exe" `\n>> --name=job --rw=randread `\n>> --size=1GB --direct=1',
        "C:\\>fio --direct=1 ^\n --name=other --size=2g --name=job ^\n --rw=randread --size=1g",
    ],
)
def test_a_whole_command_gives_its_options_and_the_defaults(transcript):
    assert [work(transcript).get(option) for option in ("size", "direct", "fsync")] == ["1g", "1", "0"]


@pytest.mark.parametrize(
    "transcript",
    [
        "> fio `\n --name=job --direct=1 `\n.\n(…)",
        "$ fio --name=job --direct=1 ...",
        "$ fio --direct=1 jobs.fio",
        "$ fio --name=job --direct=1 --fsync=$N",
    ],
)
def test_what_a_partial_command_does_not_show_is_unknown(transcript):
    assert [work(transcript).get(option) for option in ("direct", "fsync")] == ["1", None]


@pytest.mark.parametrize("options", ["--name=another --rw=randread", "--name=job --rw=write", "--name=job --bs=1m"])
def test_another_runs_command_is_not_used(options):
    assert work(f"fio {options} --direct=1").get("direct") is None
