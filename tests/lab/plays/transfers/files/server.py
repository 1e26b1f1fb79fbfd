"""A web server for the plays: it serves /var/made, and describes the requests that it gets."""

import gzip
import hashlib
import json
import re
import socketserver
import ssl
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


def md5(*parts: str) -> str:
    return hashlib.md5(":".join(parts).encode()).hexdigest()


class Handler(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass

    def answer(self, status: int, body: bytes = b"", **headers: str) -> None:
        self.send_response(status)
        for name, value in (headers | {"Content_Length": str(len(body))}).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def is_proved(self) -> bool:
        given = dict(re.findall(r'(\w+)="?([^",]*)', self.headers.get("Authorization", "")))
        counted = [given.get(name, "") for name in ("nc", "cnonce", "qop")]
        return given.get("response") == md5(md5("me", "lab", "sesame"), "n", *counted, md5(self.command, self.path))

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        if self.path == "/basic" and self.headers.get("Authorization") != "Basic bWU6c2VzYW1l":
            self.answer(401, WWW_Authenticate='Basic realm="lab"')
        elif self.path == "/digest" and not self.is_proved():
            self.answer(401, WWW_Authenticate='Digest realm="lab", nonce="n", qop="auth"')
        elif self.path == "/moved":
            self.answer(302, Location="/echo", Set_Cookie="a=b; Path=/")
        elif self.path == "/named":
            self.answer(200, b"named\n", Content_Disposition='attachment; filename="given.txt"')
        elif self.path == "/gzip":
            self.answer(200, gzip.compress(b"packed\n", mtime=0), Content_Encoding="gzip")
        elif self.path == "/teapot":
            self.answer(404, b'{"why": null}', Content_Type="application/problem+json")
        elif self.path in ("/echo", "/basic", "/digest"):
            shown = {name: self.headers.get(name) for name in ("Content-Type", "User-Agent", "X-Own")}
            self.answer(200, json.dumps([self.command, shown, body]).encode(), Content_Type="application/json")
        else:
            super().do_GET()

    do_POST = do_PUT = do_DELETE = do_GET


secure = ThreadingHTTPServer(("127.0.0.1", 8443), Handler)
context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile="/opt/tls/ca.pem")
context.load_cert_chain("/opt/tls/server.pem", "/opt/tls/server.key")
context.verify_mode, context.verify_flags = ssl.CERT_REQUIRED, ssl.VERIFY_DEFAULT
secure.socket = context.wrap_socket(secure.socket, server_side=True)
for server in (secure, socketserver.UnixStreamServer("/run/web.sock", Handler)):
    threading.Thread(target=server.serve_forever).start()
ThreadingHTTPServer(("127.0.0.1", 8080), Handler).serve_forever()
