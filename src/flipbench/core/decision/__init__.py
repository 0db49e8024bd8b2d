"""Verdicts, the stopping rule, and which block comes next."""
