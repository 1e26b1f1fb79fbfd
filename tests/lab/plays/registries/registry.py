"""registry.py PORT [PEM]: a registry with no images that wants a login. It prints each request and its login."""

import ssl
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


class Registry(BaseHTTPRequestHandler):
    def do_HEAD(self) -> None:
        login = self.headers.get("Authorization")
        print(sys.argv[1], self.path.split("?")[0], login, flush=True)
        self.send_response(404 if login else 401)
        self.send_header("WWW-Authenticate", 'Basic realm="lab"')
        self.end_headers()


server = HTTPServer(("127.0.0.1", int(sys.argv[1])), Registry)
if len(sys.argv) > 2:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sys.argv[2])
    server.socket = context.wrap_socket(server.socket, server_side=True)
server.serve_forever()
