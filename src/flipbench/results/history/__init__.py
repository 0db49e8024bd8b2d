"""The studies of one series over time: their lines, what changed along them, and regressions."""
