"""Each fio command of a script is understood whole, or refused by its line."""

import pytest
import yaml

from flipbench.cli.starting import study_from_job_file
from flipbench.core.errors import BadInput
from flipbench.loading.new_study import study_from_text
from tests.loading.test_command_lines import OPTIONS, READS, notices, workloads

A, B, C = (f"fio --name={name} --size=1m" for name in "abc")
ON_LINES = OPTIONS.replace(" ", "\n  ")


@pytest.mark.parametrize(
    "text",
    [
        f'ALL="--directory=/data {OPTIONS}"\nfio $ALL',
        f'ALL="\n  {ON_LINES}\n"\nNONE=\nfio ${{ALL}} $NONE',
        f'ALL=(\n  {ON_LINES}  # the job\n)\nfio "${{ALL[@]}}"',
        f'ALL="--bs=1m"\nALL+=" {OPTIONS}"\nfio $ALL',
        f"set ALL=--directory=d {OPTIONS}\nfio.exe %ALL%",
        f"FIO=$(which fio)\nsudo $FIO {OPTIONS} &> out",
        f'RUN="fio --bs=1m"\n$RUN {OPTIONS}',
        f'RUN="fio {OPTIONS}"\necho "$RUN"\neval "$RUN"',
        f"OUT=$(fio {OPTIONS} | grep IOPS)",
        'OUT="$(fio ' + OPTIONS.replace(" ", " \\\n") + ')"',
        f"echo `fio {OPTIONS}`",
        f'ssh db1 "cd /data && fio {OPTIONS}"',
        f"db1:~ # fio {OPTIONS}",
        f'# fio takes "" as a name\nfio {OPTIONS}',
        f"Run **fio {OPTIONS}** first.\nfio is a tool that does I/O",
        f"cat <<END\nHello\nEND\ncp -r /mnt/fio $BACKUP\nwhich fio || exit\nfio {OPTIONS}",
    ],
)
def test_a_command_is_found_whole_wherever_the_script_keeps_it(text):
    assert workloads(text) == [READS]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (f"{A}\nOUT=$({B})\n{C}", ["a", "b", "c"]),
        (f"ssh x '{A}'; ssh y '{B}'", ["a", "b"]),
        (f"{A} &\n{B}", ["a+b"]),
        (f"{A} 2>&1 | tee log &\n({B}) &\nwait\n{C}", ["a+b", "c"]),
        (f"# {A} &\n# {B}", ["a+b"]),
        (f"{A} &> log\n{B}", ["a", "b"]),
        (f"{A} &\nwait $!\n{B}", ["a", "b"]),
    ],
)
def test_commands_run_together_only_where_the_script_runs_them_so(text, names):
    assert [workload["name"] for workload in workloads(text)] == names


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{B} $EXTRA", "may hold options"),
        ('fio "$@"', "may hold options"),
        (f'X="--directory=d --direct=1"; {B} "$X"', "also hold other options"),
        (f"X=(--bs=4k); X[1]=--numjobs=4; {B} ${{X[@]}}", "may hold options"),
        (f"X=4k; if true; then X=8k; fi; {B} --bs=$X", "is not set"),
        (f"X=4k; [ -f big ] && X=8k; {B} --bs=$X", "is not set"),
        (f"X=4k; grep -q big conf && X=8k; {B} --bs=$X", "is not set"),
        ("$TOOL --name=b --bs=8k", "cannot be read"),
        ("$TOOL nightly.fio", "cannot be read"),
        (f"X=4k; read X; {B} --bs=$X", "is not set"),
        (f"X=1; while true; do {B} --numjobs=$X; X=$((X*2)); done", "is not set"),
        (f"X=4k; go() {{ {B} --bs=$X; }}; go; X=8k; go", "is not set"),
        (f"for n in 1 2; do {B} & done", "which fio commands run together"),
        (f"go() {{ {B}; }}; go & go", "which fio commands run together"),
        (f"({B}; {C}) &", "which fio commands run together"),
        (f"{A} & {B}; {C}", "Put `wait` before it"),
        (f"{A} & {B} --name=d --stonewall", "take turns"),
        ("$TOOL --name=b --rw=read", "cannot be read"),
        ("ssh db1 numactl -N0 fio $ALL", "cannot be read"),
        (f"seq 4 | xargs -P4 {B}", "cannot be read"),
        (f'LATER="{B}"', "cannot be read"),
        ("fio nightly", "cannot name another file"),
        ("cat > j.fio <<'END'\n[b]\nrw=read\nEND\nfio j.fio", "Paste only the job"),
        (f"ssh db1 <<END\n{B}\nEND", "Paste only those commands"),
        ("fio --filename=my device --name=b", "--filename holds a placeholder or an unquoted space.*Remove it"),
    ],
)
def test_a_command_that_is_not_understood_is_refused_by_its_line(line, message):
    with pytest.raises(BadInput, match=f"line 2.*{message}"):
        study_from_text(f"{A}\n{line}\n")


def test_what_a_study_does_otherwise_than_the_script_is_said():
    said = notices(f"for n in 1 2 3; do\n  {A}\ndone\n# {B}\ntimeout 5 {C}\n")
    assert "each of these counts once: line 2." in said
    assert "left out: line 1, 3, 4." in said
    assert "not used: timeout" in said


def test_a_job_file_sees_the_variables_of_the_script_that_runs_it(tmp_path, monkeypatch):
    monkeypatch.setenv("BS", "1m")
    (tmp_path / "j.fio").write_text("[a]\nbs=${BS}\n")
    (tmp_path / "run.sh").write_text("BS=8k fio j.fio\nexport BS=16k\nfio j.fio\n")
    assert [each["bs"] for each in yaml.safe_load(study_from_job_file(tmp_path / "run.sh"))["workloads"]] == [
        "8k",
        "16k",
    ]


def test_a_variable_is_set_beside_one_that_is_only_exported():
    assert workloads(f"X=4k\nexport X=8k PATH\n{B} --bs=$X")[0]["bs"] == "8k"
