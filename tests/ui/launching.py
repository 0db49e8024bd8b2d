"""A real `flipbench ui` in its own process."""

import contextlib
import json
import os
import subprocess
import sys
from typing import NamedTuple


class Launched(NamedTuple):
    process: subprocess.Popen
    # The address that it printed, and the same without its token.
    launch_url: str
    url: str


@contextlib.contextmanager
def launched(home, *arguments):
    command = [sys.executable, "-m", "flipbench", "ui", "--port", "0", "--json", *map(str, arguments)]
    with subprocess.Popen(command, env=os.environ | {"FLIPBENCH_HOME": str(home)}, stdout=subprocess.PIPE) as process:
        try:
            url = json.loads(process.stdout.readline())["url"]
            yield Launched(process, url, url.partition("/?")[0])
        finally:
            process.terminate()
