"""Intervals, pooling, the crossing and carry-over: numbers in, numbers out."""
