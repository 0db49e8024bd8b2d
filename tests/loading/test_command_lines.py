import pytest
import yaml

from flipbench.cli.starting import study_from_job_file
from flipbench.core.errors import BadInput
from flipbench.loading.new_study import study_from_text
from flipbench.loading.study_file import load_study

READS = {"name": "a", "rw": "randread", "bs": "8k", "size": "1g", "direct": 1, "time_based": 1}
OPTIONS = "--name=a --rw=randread --bs=8k --size=1G --direct=1 --time_based"


def workloads(text):
    return yaml.safe_load(study_from_text(text))["workloads"]


def notices(text):
    return study_from_text(text).partition("\nname:")[0]


@pytest.mark.parametrize(
    "text",
    [
        f"fio {OPTIONS}",
        f"$ sudo -E /usr/bin/fio {OPTIONS} | tee out.txt\n",
        f"[root@db1 ~]# fio {OPTIONS} > out 2>&1 &",
        f"# fio {OPTIONS}",
        f"me@host:~/fio$ sync; time fio {OPTIONS} --output-format=json --eta-newline=1 # reads",
        f"```sh\nfio {OPTIONS}\n```",
        f"Run `sudo fio {OPTIONS}`, then wait.",
        f"ssh db1 'fio {OPTIONS}'",
        f"mkdir /mnt/fio -p\nfio {OPTIONS}\nrm /mnt/fio -rf",
        "> > fio " + OPTIONS.replace(" ", "\n> > "),
        f"#!/bin/sh\n# fio --name=old --rw=write\nfio --version\nfio {OPTIONS}",
        f"fio {OPTIONS.replace('--', '-')}",
        "fio " + OPTIONS.replace("--", "\u2013"),
        "fio " + OPTIONS.replace(" ", " \\\r\n  "),
        "fio \\\n" + OPTIONS.replace(" ", " \\ \n> "),
        "fio " + OPTIONS.replace(" ", " \\ "),
        "fio " + OPTIONS.replace(" ", "\n"),
        'PS C:\\> & "C:\\Program Files\\fio\\fio.exe" ' + OPTIONS.replace(" ", " `\n>> "),
        "C:\\Users\\me>fio.exe " + OPTIONS.replace(" ", " ^\n"),
        "fio --time_base --size 1g --rw 'randread' --name \u201ca\u201d --blocksize=8k --buffered 0",
        "BS=8k\nfio --directory=$DIR --name=a --rw=randread --bs=$BS --size=$((1024*1m)) --direct=1 --time_based",
    ],
)
def test_a_command_reads_the_same_however_it_was_pasted(text):
    assert workloads(text) == [READS]


def test_options_before_the_first_name_are_shared_and_each_command_is_a_workload():
    first, second = workloads("fio --size=1m --name=a --bs=8k --name=b --rw=randread && fio --name=c --size=2m")
    assert (first["name"], first["size"], first["jobs"]) == ("a+b", "1m", [{"bs": "8k"}, {"rw": "randread"}])
    assert (second["name"], second["size"]) == ("c", "2m")


def test_other_commands_are_left_out_with_a_notice_and_never_run(tmp_path):
    text = f"touch {tmp_path}/one\ntaskset 1 fio {OPTIONS} --directory=$(touch {tmp_path}/two)"
    assert workloads(text) == [READS]
    assert "left out: line 1" in notices(text)
    assert "not used: taskset" in notices(text)
    assert not [*tmp_path.glob("one"), *tmp_path.glob("two")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fio --name=a \\\n --exec_pre=true", "line 2, exec_pre: It runs other programs"),
        ("fio --name=a --filename=/dev/sdz", "line 1, filename: '/dev/sdz' is a device"),
        ("bs=4k\nfor bs in 4k 8k; do\nfio --name=a --bs=$bs\ndone", r"line 3, bs: \$\{bs\} is not set"),
        ("fio --name=a --size=$HOME", r"\$\{HOME\} is not set"),
        ("fio --name=a --rw=read ...", "has been shortened"),
        ("fio --client=other jobs.fio", "client: A study drives its own clients"),
        ("fio " + "--bs=4k --name=a " * 9000, "too many arguments"),
        ("fio jobs.fio", "Pasted text cannot name another file"),
        ("[a]\ninclude other.fio", "Pasted text cannot name another file"),
        ("fio --name=a " + "--direct=1 " * 30_000, "at most 256 KiB"),
    ],
    ids=lambda value: value[:30],
)
def test_pasted_text_that_cannot_be_used_is_refused_with_its_place(text, message):
    with pytest.raises(BadInput, match=message):
        study_from_text(text)


def test_a_job_file_that_shows_a_command_in_a_comment_is_still_a_job_file():
    assert workloads("# fio --name=x --bs=1m\n[a]\nbs=8k\n")[0]["bs"] == "8k"


def test_a_command_works_wherever_a_job_file_does(tmp_path, study_file):
    (tmp_path / "two.fio").write_text("[a]\nbs=8k\n[b]\nbs=16k\n")
    (tmp_path / "run.sh").write_text(f"fio {OPTIONS}\n")
    entries = [{"job_file": "run.sh"}, {"job_file": "fio --size=2m two.fio --section=b"}]
    with load_study(study_file(workloads=entries)) as study:
        assert [(w.name, w.bs, w.size) for w in study.workloads] == [("a", "8k", "1g"), ("b", "16k", "2m")]
    for source in (tmp_path / "run.sh", f"fio {OPTIONS}"):
        assert yaml.safe_load(study_from_job_file(source))["workloads"] == [READS]


def test_one_pass_over_a_new_file_stays_one_pass_over_a_new_file():
    text = "[wal]\nrw=write\nioengine=sync\nfdatasync=1\nsize=2m\nbs=2300\n"
    (wal,) = workloads(text)
    assert (wal["files"], wal["runtime"], wal["fallocate"]) == ("fresh", "none", "native")
    assert "files: fresh" in notices(text)
    assert "trial.ramp" not in notices(text)


def test_one_pass_over_an_earlier_jobs_file_is_an_overwrite():
    first, again = workloads("[global]\nfilename=x\nsize=2m\nrw=write\nstonewall\n[first]\n[again]\n")
    assert (first.get("files"), again.get("files")) == ("fresh", None)


@pytest.mark.parametrize("line", ["time_based", "overwrite=1", "loops=3", "io_size=8m", "rw=rw"])
def test_a_job_that_writes_a_file_again_gets_prepared_files_and_a_notice(line):
    text = f"[a]\nrw=write\nsize=2m\n{line}\n"
    assert "files" not in workloads(text)[0]
    assert "is an overwrite: a" in notices(text)


@pytest.mark.parametrize(
    ("lines", "stating", "notice"),
    [
        ("", "size=1m", "no size, and get 1g"),
        ("", "ramp_time=0", "trial.ramp"),
        ("rw=write", "refill_buffers=0", "refill_buffers=1"),
        ("iodepth=8", "ioengine=psync", "no ioengine"),
        ("rw=randread\nbsrange=4k-8k", "norandommap", "norandommap=1"),
    ],
)
def test_what_a_study_adds_is_said_unless_the_job_states_it(lines, stating, notice):
    assert notice in notices(f"[a]\n{lines}\n")
    assert notice not in notices(f"[a]\n{lines}\n{stating}\n")


def test_startdelay_becomes_a_pause():
    assert workloads("[a]\nstartdelay=30\n")[0]["pause"] == "30s"
    apart = "[a]\nstartdelay=30\n[b]\nstartdelay=5\n"
    assert workloads(apart)[0]["pause"] == "5s"
    assert "starts them together" in notices(apart)


@pytest.mark.parametrize(
    "line",
    [
        *("continue_on_error=all", "numa_mem_policy=local", "cpumask=3", "nice=5", "number_ios=100"),
        *("buffer_pattern=0xdead", "rw_sequencer=identical", "offset=50%"),
    ],
)
def test_a_harmless_option_is_dropped_with_a_notice(line):
    assert workloads(f"[a]\n{line}\n") == workloads("[a]\n")
    assert f"not used: {line.partition('=')[0]}" in notices(f"[a]\n{line}\n")


@pytest.mark.parametrize(
    ("pattern", "option", "typed", "meant"),
    [
        ("randread", "bssplit", "8k/90:16k/10,,", "8k/90:16k/10"),
        ("randrw", "bssplit", "8k/90:16k/10,,", "8k/90:16k/10,4k/100"),
        ("randrw", "bs", "8k,32k,", "8k,32k"),
        ("randrw", "bs", "8k,,", "8k,"),
        ("read", "iodepth", "8,", 8),
    ],
)
def test_trailing_commas_mean_what_they_mean_to_fio(pattern, option, typed, meant):
    assert workloads(f"[a]\nrw={pattern}\n{option}={typed}\n")[0][option] == meant


def test_startdelay_counts_from_the_start_of_its_own_fio():
    text = "[global]\ntime_based\nruntime=20\nramp_time=2\nstonewall\n[a]\n[b]\nstartdelay=25\n[c]\nstartdelay=30\n"
    assert [each.get("pause") for each in workloads(text)] == [None, "3s", None]
    assert "check the pause" not in notices(text)
    assert "check the pause of: b" in notices("[a]\n[b]\nstonewall\nstartdelay=25\n")
    assert workloads("fio --name=a --runtime=20\nfio --name=b --startdelay=25")[1]["pause"] == "25s"


@pytest.mark.parametrize("runtime", [20, 40])
def test_jobs_that_start_in_steps_are_refused_as_a_ramp_of_load(runtime):
    with pytest.raises(BadInput, match=r"line 4, startdelay: .*ramp of load.*numjobs.*capacity"):
        workloads(f"[a]\nruntime=40\n[b]\nstartdelay=20\nruntime={runtime}\n")


def test_offsets_stay_inside_a_filesize():
    (striped,) = workloads("[a]\nfilename=x\nfilesize=9m\nnumjobs=3\noffset=1m\noffset_increment=2m\n")
    assert [(job["offset"], job["size"]) for job in striped["jobs"]] == [("1m", "8m"), ("3m", "6m"), ("5m", "4m")]
    assert (striped["files"], "numjobs" in striped) == ("shared", False)
    assert workloads("[a]\nfilesize=9m\noffset=1m\n")[0]["size"] == "8m"
    with pytest.raises(BadInput, match="line 2, filesize: A job's offset is past the end"):
        workloads("[a]\nfilesize=4m\nnumjobs=3\noffset_increment=2m\n")


@pytest.mark.parametrize("line", ["file_append=0", "fill_device=0", "rate=0", "latency_target=0", "mem=malloc"])
def test_an_option_at_fios_default_asks_for_nothing(line):
    assert workloads(f"[a]\n{line}\n") == workloads("[a]\n")


def test_a_pattern_that_skips_is_refused_for_that():
    with pytest.raises(BadInput, match="line 2, rw: A study cannot skip"):
        workloads("[a]\nrw=write:4k\n")


@pytest.mark.parametrize(
    ("directory", "path"), [("/mnt/x", "/mnt/x"), ("'/mnt/a, {b}'", "/mnt/a, {b}"), ("/a:/b", "."), ("'${DIR}'", ".")]
)
def test_a_pasted_directory_becomes_the_target_or_is_said_to_be_dropped(directory, path):
    text = study_from_text(f"fio --name=db --rw=read --size=1m --directory={directory}")
    assert yaml.safe_load(text)["target"] == {"kind": "directory", "path": path}
    assert ("is dropped" in text, "not used: directory" in text) == (path == ".", False)
