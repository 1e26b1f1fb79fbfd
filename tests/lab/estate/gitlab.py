#!/usr/bin/env python3
"""gitlab.py FOLDER: a stand-in for GitLab on port 8929, and without TLS on 8930. Git's own server answers for the
repositories in FOLDER, and the API has the documented calls that Flux and the example make.
"""

import base64
import json
import os
import re
import ssl
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

ROOT = Path(sys.argv[1])
TOKEN = "glpat-of-the-lab"
GROUP = {"id": 1, "name": "platform", "path": "platform", "full_path": "platform"}
NOT_FOUND = 404, {"message": "404 Not Found"}


def git(folder: Path | str, *words: str) -> subprocess.CompletedProcess[bytes]:
    identity = ["-c", "user.name=lab", "-c", "user.email=lab@example.org"]
    return subprocess.run(["git", "-C", folder, *identity, *words], capture_output=True)


def project(name: str) -> dict[str, Any]:
    last = name.rpartition("/")[2]
    return {"id": 1, "name": last, "path": last, "namespace": GROUP, "default_branch": "main", "visibility": "private"}


def commit(repository: Path, request: dict[str, Any]) -> tuple[int, Any]:
    with tempfile.TemporaryDirectory() as clone:
        git(clone, "clone", "--branch", request["branch"], str(repository), ".").check_returncode()
        for action in request["actions"]:
            file = Path(clone, action["file_path"])
            if action["action"] != ("update" if file.exists() else "create"):
                return 400, {"message": f"cannot {action['action']} {action['file_path']}"}
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(action["content"])
        for words in (["add", "."], ["commit", "--allow-empty", "-m", request["commit_message"]], ["push"]):
            git(clone, *words).check_returncode()
    return 201, {}


def api(method: str, path: str, query: str, body: bytes) -> tuple[int, Any]:
    if path == "groups":
        return 200, [GROUP]
    if path == "groups/platform":
        return 200, GROUP
    if (method, path) == ("POST", "projects"):
        name = f"platform/{json.loads(body)['name']}"
        git(ROOT, "init", "--bare", "--initial-branch=main", f"{name}.git").check_returncode()
        return 201, project(name)
    found = re.fullmatch(r"projects/([^/]+)(?:/repository/(commits|files/([^/]+)/raw))?", path)
    if not found or not (repository := ROOT / f"{unquote(found[1])}.git").exists():
        return NOT_FOUND
    if found[3]:
        shown = git(repository, "show", f"{parse_qs(query)['ref'][0]}:{unquote(found[3])}")
        return NOT_FOUND if shown.returncode else (200, shown.stdout)
    return commit(repository, json.loads(body)) if found[2] else (200, project(unquote(found[1])))


class GitLab(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        url, body = urlsplit(self.path), self.body()
        scheme, _, login = self.headers.get("Authorization", "").partition(" ")
        given = base64.b64decode(login).decode().partition(":")[2] if scheme == "Basic" else login
        if TOKEN not in (given, self.headers["PRIVATE-TOKEN"]):
            self.answer(401, {"message": "401 Unauthorized"}, {"WWW-Authenticate": 'Basic realm="GitLab"'})
        elif url.path.startswith("/api/v4/"):
            self.answer(*api(self.command, url.path.removeprefix("/api/v4/"), url.query, body), {})
        else:
            self.serve_git(url.path, url.query, body)

    do_POST = do_GET

    def body(self) -> bytes:
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def serve_git(self, path: str, query: str, body: bytes) -> None:
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(ROOT),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "lab",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        said = subprocess.run(["git", "http-backend"], input=body, env=variables, capture_output=True).stdout
        head, _, content = said.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self.answer(int(headers.pop("Status", "200")[:3]), content, headers)

    def answer(self, status: int, content: object, headers: dict[str, str]) -> None:
        kind = "text/plain" if isinstance(content, bytes) else "application/json"
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in ({"Content-Type": kind} | headers | {"Content-Length": str(len(data))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)


threading.Thread(target=ThreadingHTTPServer(("10.77.0.1", 8930), GitLab).serve_forever).start()
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(ROOT / "tls.crt", ROOT / "tls.key")
server = ThreadingHTTPServer(("10.77.0.1", 8929), GitLab)
server.socket = tls.wrap_socket(server.socket, server_side=True)
server.serve_forever()
