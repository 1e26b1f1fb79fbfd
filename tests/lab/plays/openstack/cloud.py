#!/usr/bin/env python3
"""A stand-in for Glance and Nova on port 9000, from their API references. It has one server, and no login."""

import json
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any
from urllib.parse import urlsplit

ADDRESS = "http://127.0.0.1:9000"
STATUS_AFTER = {"os-stop": "SHUTOFF", "os-start": "ACTIVE", "reboot": "ACTIVE", "pause": "ERROR"}
SERVER_ID = str(uuid.uuid4())
server: dict[str, Any] = {
    "id": SERVER_ID,
    "name": "web",
    "status": "ACTIVE",
    "image": "",
    "flavor": {},
    "addresses": {},
}
images: dict[str, dict[str, Any]] = {}


def answer(method: str, path: list[str], body: bytes) -> Any:
    match method, path:
        case "GET", [] | ["v2"] | ["v2.1"]:
            versions = [("v2.1", "/v2.1"), ("v2.0", "/v2")]
            links = [
                {"id": name, "status": "CURRENT", "links": [{"rel": "self", "href": ADDRESS + at}]}
                for name, at in versions
            ]
            return {"versions": links}
        case "GET", [_, "images"]:
            return {"images": list(images.values())}
        case "POST", [_, "images"]:
            image = {"id": str(uuid.uuid4()), "status": "queued", "protected": False, "tags": []} | json.loads(body)
            return images.setdefault(image["id"], image)
        case "PUT", [_, "images", name, "file"]:
            images[name].update(status="active", size=len(body))
            return {}
        case "PATCH", [_, "images", name]:
            for change in json.loads(body):
                key, *index = change["path"].split("/")[1:]
                images[name][key] = [*images[name][key], change["value"]] if index else change["value"]
            return images[name]
        case "DELETE", [_, "images", name]:
            return images.pop(name)
        case "GET", [_, "images", name]:
            return images.get(name)
        case "GET", [_, "servers"] | [_, "servers", "detail"]:
            return {"servers": [server]}
        case "GET", [_, "servers", name] if name == SERVER_ID:
            return {"server": server}
        case "POST", [_, "servers", _, "action"]:
            server["status"] = STATUS_AFTER[next(iter(json.loads(body)))]
            return {}
    return None


class Handler(BaseHTTPRequestHandler):
    def serve(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        found = answer(self.command, [part for part in urlsplit(self.path).path.split("/") if part], body)
        content = json.dumps(found or {}).encode()
        self.send_response(404 if found is None else 200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve


HTTPServer(("127.0.0.1", 9000), Handler).serve_forever()
