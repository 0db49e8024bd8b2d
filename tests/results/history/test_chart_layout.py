import pytest

from flipbench.results.history.chart_layout import PlottedValue, lay_out, percent_tick


def chart(*estimates, margin=None):
    return lay_out([PlottedValue(value, interval, "", "") for value, interval in estimates], percent_tick, 200, margin)


def test_a_point_its_interval_and_the_margin_lie_on_the_ticks_of_their_values():
    layout = chart((-0.2, (-0.3, -0.1)), margin=0.1)
    heights = {text: y for y, text in layout.ticks}
    (placed,) = layout.points
    assert (placed.y, placed.bar) == (heights["-20%"], (heights["-10%"], heights["-30%"]))
    assert (layout.zero, layout.band) == (heights["0%"], (heights["+10%"], heights["-10%"]))


def test_a_huge_first_interval_is_cut_at_the_edge_and_does_not_flatten_the_later_ones():
    layout = chart((0.1, (-0.99, 500)), (0.1, (0.05, 0.15)), (0.1, (0.08, 0.12)))
    first, second, third = (bottom - top for top, bottom in (placed.bar for placed in layout.points))
    assert first == layout.bottom - layout.top
    assert [placed.cut for placed in layout.points] == [(True, True), (False, False), (False, False)]
    assert second > 2 * third > 10


@pytest.mark.parametrize("value", [0, 1e-9, -1, 3e9])
def test_any_single_value_has_a_place_and_a_scale(value):
    layout = chart((value, None))
    assert layout.top <= layout.points[0].y <= layout.bottom
    assert len({text for _, text in layout.ticks}) >= 2
