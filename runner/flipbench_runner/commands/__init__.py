"""Trials of a user's own shell command, on Linux."""
