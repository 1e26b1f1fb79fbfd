"""Serves /srv/www on 127.0.0.1:8000, and adds each request's method to /srv/asked."""

import subprocess
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler


class Handler(SimpleHTTPRequestHandler):
    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        with open("/srv/asked", "a") as log:
            log.write(self.command)


server = HTTPServer(("127.0.0.1", 8000), partial(Handler, directory="/srv/www"))
subprocess.run(["systemd-notify", "--ready"], check=True)
server.serve_forever()
