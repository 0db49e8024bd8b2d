import pytest

from flipbench.core.units import format_duration


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0.04, "0.04 s"), (0.26, "0.3 s"), (0.96, "1 s"), (89, "89 s"), (150, "2 min"), (3590, "1 h 0 min")],
)
def test_a_duration_is_rounded_to_what_a_reader_needs(seconds, text):
    assert format_duration(seconds) == text
