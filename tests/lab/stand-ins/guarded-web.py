#!/usr/bin/env python3
"""guarded-web.py PORT FOLDER: serve the files below /charts to the login me:canary-login alone.

Any other path is an API server that answers each request first with 429, and when it comes again with FOLDER/api.json.
"""

import base64
import os
import sys
from http.server import HTTPServer, SimpleHTTPRequestHandler

LOGIN = "Basic " + base64.b64encode(b"me:canary-login").decode()
turned_away: set[str] = set()


class Handler(SimpleHTTPRequestHandler):
    def refuse(self, status: int) -> None:
        self.send_response(status)
        self.send_header("Retry-After", "1")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def do_GET(self) -> None:
        if self.path.startswith("/charts/"):
            if self.headers["Authorization"] != LOGIN:
                return self.refuse(401)
        elif self.path not in turned_away:
            turned_away.add(self.path)
            return self.refuse(429)
        else:
            self.path = "/api.json"
        super().do_GET()


os.chdir(sys.argv[2])
HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
