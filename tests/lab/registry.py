#!/usr/bin/env python3
"""registry.py FOLDER: serve the images that mkimage.py packed below it, on port 5000, by their names' last part."""

import json
import shutil
import sys
import tarfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Registry(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        *_, name, kind, reference = ["", "", *self.path.split("?")[0].split("/")]
        versions = (file for file in Path(sys.argv[1]).rglob("*.tar") if file.stem == name)
        if not any(self.send_from(packed, kind, reference) for packed in versions):
            self.send_error(404)

    def send_from(self, packed: Path, kind: str, reference: str) -> bool:
        with tarfile.open(packed) as image:
            index = image.extractfile("index.json")
            assert index
            manifest = json.load(index)["manifests"][0]
            full_name = manifest["annotations"]["io.containerd.image.name"]
            is_tag = kind == "manifests" and full_name.endswith(f":{reference}")
            digest = manifest["digest"] if is_tag else reference
            path = "blobs/" + digest.replace(":", "/")
            content = image.extractfile(path) if path in image.getnames() else None
            if not content:
                return False
            self.send_response(200)
            media_type = manifest["mediaType"] if kind == "manifests" else "application/octet-stream"
            self.send_header("Content-Type", media_type)
            self.send_header("Content-Length", str(image.getmember(path).size))
            self.send_header("Docker-Content-Digest", digest)
            self.end_headers()
            if self.command == "GET":
                shutil.copyfileobj(content, self.wfile, 1 << 20)
            return True

    do_HEAD = do_GET


ThreadingHTTPServer(("10.77.0.1", 5000), Registry).serve_forever()
