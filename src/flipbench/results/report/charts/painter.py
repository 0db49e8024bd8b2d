"""The program that runs vl-convert. It answers each line of JSON on its input with one on its output.

It is started by its path, and imports nothing of flipbench.
"""

import base64
import contextlib
import faulthandler
import json
import sys
from pathlib import Path

import vl_convert

_MAX_SECONDS = 120


def main() -> None:
    # When memory runs out, Linux then kills this process, and not the larger one that is writing the report.
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    for line in sys.stdin.buffer:
        request = json.loads(line)
        faulthandler.dump_traceback_later(_MAX_SECONDS, exit=True)
        try:
            if "spec" in request:
                answer = {"picture": vl_convert.vegalite_to_svg(request["spec"], allowed_base_urls=[])}
            else:
                answer = {"picture": base64.b64encode(vl_convert.svg_to_png(request["svg"], scale=2)).decode()}
        except ValueError as error:
            answer = {"error": " ".join(str(error).splitlines()[:2])}
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
