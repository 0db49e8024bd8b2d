"""Stands in for the chart library, which takes a second to start, in tests that never look at a chart."""


def vegalite_to_svg(spec, allowed_base_urls):
    return '<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1" viewBox="0 0 1 1"></svg>'
