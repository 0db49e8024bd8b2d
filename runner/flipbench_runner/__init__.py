"""The program on each client: it connects, runs fio at the agreed times, and writes down what it saw.

Standard library only, Python 3.9 or later. Its orders and answers are typed in `flipbench.core.formats.tasks`.
"""

from typing import Any

Json = dict[str, Any]


class RunnerError(Exception):
    """A failure whose message is written for the user."""


class Stopped(Exception):
    """The task was told to end."""
