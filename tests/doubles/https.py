"""An HTTPS server on loopback, with a certificate authority of its own."""

import datetime
import ipaddress
import socketserver
import ssl
import tempfile
import threading
import uuid
from http.server import BaseHTTPRequestHandler

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


def certificates(host, *addresses):
    """A new authority's certificate, and a key and certificate that it signed for `host` and any IPs, both as PEM."""
    authority, server = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    now, issued_by = datetime.datetime.now(datetime.UTC), f"Test CA {uuid.uuid4()}"

    def signed(name, key, extension):
        subject, issuer = (x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, n)]) for n in (name, issued_by))
        valid = (now - datetime.timedelta(days=1), now + datetime.timedelta(days=1))
        builder = x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number(), *valid)
        return builder.add_extension(extension, critical=False).sign(authority, hashes.SHA256()).public_bytes(PEM)

    names = [x509.DNSName(host), *(x509.IPAddress(ipaddress.ip_address(address)) for address in addresses)]
    key = server.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return (
        signed(issued_by, authority, x509.BasicConstraints(ca=True, path_length=None)).decode(),
        key + signed(host, server, x509.SubjectAlternativeName(names)),
    )


class HttpsServer(socketserver.ThreadingTCPServer):
    """`answer(method, path, headers, body)` gives (status, headers, body), or None to hang up without a reply."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, answer, host="localhost"):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.port = answer, self.server_address[1]
        # While False it keeps its port, but hangs up before TLS begins.
        self.listening = True
        self.ca, own = certificates(host)
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        with tempfile.NamedTemporaryFile() as file:
            file.write(own)
            file.flush()
            self._context.load_cert_chain(file.name)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def finish_request(self, request, address):
        if self.listening:
            try:
                secured = self._context.wrap_socket(request, server_side=True)
            except OSError:
                return
            with secured:
                super().finish_request(secured, address)

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if answer := self.server.answer(self.command, self.path, self.headers, body):
            status, headers, content = answer
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(content)}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    do_PATCH = do_POST = do_DELETE = do_GET

    def log_message(self, *_):
        pass
