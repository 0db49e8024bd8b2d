"""A loopback server that tells the time, as S3 does in a refusal."""

import contextlib
import email.utils
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer


class Refusing(BaseHTTPRequestHandler):
    """The path is how many seconds it is ahead of this machine. For `/none`, it gives no date.

    S3's dates can be a second in the past, which `/-1` stands for.
    """

    def do_HEAD(self):
        self.send_response_only(403)
        if self.path != "/none":
            self.send_header("Date", email.utils.formatdate(time.time() + float(self.path[1:]), usegmt=True))
        self.end_headers()


@contextlib.contextmanager
def time_server():
    """Yields its address."""
    with HTTPServer(("127.0.0.1", 0), Refusing) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{running.server_port}"
        finally:
            running.shutdown()
