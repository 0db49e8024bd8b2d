"""Runs a command beside a loopback stand-in for S3, Secrets Manager and the instance metadata service.

Usage: aws_endpoint.py COMMAND... Each request's signature is checked with botocore's signer. S3 and secrets are
folders: $MIRROR is read, and $OUTBOX is written and gets a line in `calls` for each call. $ALLOWED_ROLE is the role
that has access, `instance` or `agent`; $BUSY_CALLS is how many calls are throttled first; $DENY_UPLOAD refuses uploads.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

MIRROR, OUTBOX = Path(os.environ["MIRROR"]), Path(os.environ["OUTBOX"])
ROLES = "/latest/meta-data/iam/security-credentials/"


def keys_of(role):
    return Credentials(role, f"{role}/secret+", f"{role}-token==")


def note(file, line):
    with open(OUTBOX / file, "a") as notes:
        print(line, file=notes)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    busy_calls = int(os.environ.get("BUSY_CALLS", 0))

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, content = self.metadata() if self.path.startswith("/latest/") else self.service(body)
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_PUT = do_POST = do_GET

    def log_message(self, *_):
        pass

    def metadata(self):
        note("metadata", self.path)
        if (self.command, self.path) == ("PUT", "/latest/api/token"):
            return (200, b"session") if self.headers["X-aws-ec2-metadata-token-ttl-seconds"] else (400, b"")
        if self.headers["X-aws-ec2-metadata-token"] != "session":
            return 401, b""
        keys = keys_of("instance")
        document = {"AccessKeyId": keys.access_key, "SecretAccessKey": keys.secret_key, "Token": keys.token}
        pages = {ROLES: "role", f"{ROLES}role": json.dumps(document, indent=2, separators=(",", " : "))}
        return (200, pages[self.path].encode()) if self.path in pages else (404, b"")

    def service(self, body):
        if Handler.busy_calls:
            Handler.busy_calls -= 1
            return 503, b"SlowDown"
        service = "secretsmanager" if self.command == "POST" else "s3"
        if not self.signed_by(os.environ.get("ALLOWED_ROLE", "instance"), service, body):
            return 403, b"AccessDenied"
        if service == "secretsmanager":
            return self.secret(body)
        key = self.path.lstrip("/")
        if self.command == "GET":
            note("calls", f"s3 cp s3://{key} -")
            return (200, (MIRROR / key).read_bytes()) if (MIRROR / key).is_file() else (403, b"AccessDenied")
        note("calls", f"s3 cp - s3://{key}")
        if key.split("/")[1] != "incoming" or os.environ.get("DENY_UPLOAD"):
            return 403, b"AccessDenied"
        (OUTBOX / key).parent.mkdir(parents=True, exist_ok=True)
        (OUTBOX / key).write_bytes(body)
        return 200, b""

    def secret(self, body):
        asked = (self.headers["X-Amz-Target"], self.headers["Content-Type"])
        if asked != ("secretsmanager.GetSecretValue", "application/x-amz-json-1.1"):
            return 404, b"UnknownOperationException"
        name = json.loads(body)["SecretId"]
        note("calls", f"secretsmanager get-secret-value --secret-id {name}")
        if not (MIRROR / "secrets" / name).exists():
            return 400, b"ResourceNotFoundException"
        answer = {"Name": name, "SecretString": json.loads((MIRROR / "secrets" / name).read_text()), "VersionId": "1"}
        return 200, json.dumps(answer, ensure_ascii=False).encode()

    def signed_by(self, role, service, body):
        keys = keys_of(role)
        names = re.search(r"SignedHeaders=([^,]+)", self.headers["Authorization"])[1].split(";")
        required = {"host", *(name.lower() for name in self.headers if name.lower().startswith("x-amz-"))}
        if required - {*names} or self.headers["X-Amz-Security-Token"] != keys.token:
            return False
        if self.headers["X-Amz-Content-SHA256"] != hashlib.sha256(body).hexdigest():
            return False
        url = f"http://{self.headers['Host']}{self.path}"
        request = AWSRequest(self.command, url, {name: self.headers[name] for name in names}, body)
        request.context["timestamp"] = self.headers["X-Amz-Date"]
        signer = SigV4Auth(keys, service, "us-east-1")
        signature = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
        parts = f"Credential={signer.scope(request)}, SignedHeaders={';'.join(names)}, Signature={signature}"
        return self.headers["Authorization"] == f"AWS4-HMAC-SHA256 {parts}"


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    addresses = {"AWS_ENDPOINT_URL": address, "AWS_EC2_METADATA_SERVICE_ENDPOINT": address}
    sys.exit(subprocess.run(sys.argv[1:], env=os.environ | addresses).returncode)
