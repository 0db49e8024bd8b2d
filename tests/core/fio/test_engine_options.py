"""Options that fio accepts only in the right company, in the job files that planning writes."""

import subprocess

import pytest

from flipbench.core.fio.jobs import render
from flipbench.core.fio.options import ENGINE_OPTIONS, parse_option

CASES = [{option: True, "ioengine": engine} for option, engines in ENGINE_OPTIONS.items() for engine in engines]
CASES += [{"io_submit_mode": "inline", "mem_align": "4k", "thinktime": 10, "thinktime_spin": 5}]


@pytest.mark.parametrize("typed", CASES, ids=str)
def test_fio_takes_the_option_even_before_its_engine(tmp_path, typed):
    job = dict(parse_option(key, value) for key, value in typed.items()) | {"size": "1m"}
    (tmp_path / "job.fio").write_text(render([job | {"rw": "read"}, job | {"rw": "write"}]))
    done = subprocess.run(["fio", "--parse-only", "job.fio"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
