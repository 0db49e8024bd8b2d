"""Charts, as Vega-Lite specifications. Only `drawing` loads the chart library."""
