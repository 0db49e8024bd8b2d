import pytest

from flipbench.core.stats.crossing import CrossingLine, CrossingPoint


@pytest.mark.parametrize(("below", "above", "crossing"), [(-0.8, 0.2, 0), (-0.1, 1, 0), (-0.3, 0.1, 0.02)])
def test_a_jump_is_placed_midway_and_a_gentle_slope_by_its_line(below, above, crossing):
    points = [CrossingPoint(1, -0.04, below, False), CrossingPoint(2, 0.04, above, True)]
    assert CrossingLine.through(points).crossing == pytest.approx(crossing)
