"""Runs a study: the steps, and the two engines that put them in order."""
