import re

import pytest

from flipbench.core.text import clipped, columns
from flipbench.results.report.wrapping import wrap

NAMES = ["randread-4k-rate_iops32000-numjobs16", "rateiops32000andthen1.25more", "書き込み32000回の負荷試験128"]


def numbers(text):
    return re.findall(r"\d+(?:\.\d+)?", text)


@pytest.mark.parametrize("name", NAMES)
def test_a_wrapped_name_keeps_every_number_on_one_line(name):
    for width in range(8, 40):
        lines = wrap(name, width)
        assert "".join(lines) == name
        assert numbers("\n".join(lines)) == numbers(name)
        assert max(map(columns, lines)) <= width


@pytest.mark.parametrize("name", NAMES)
def test_a_clipped_name_has_no_part_of_a_number(name):
    for width in range(8, 40):
        short = clipped(name, width)
        assert {*numbers(short)} <= {*numbers(name)}
        assert columns(short) <= width


def test_a_name_is_broken_after_a_separator_where_it_has_one():
    assert wrap("database-log-writer", 15) == ["database-log-", "writer"]
