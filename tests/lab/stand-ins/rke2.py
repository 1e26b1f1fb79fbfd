#!/usr/bin/env python3
"""Stands in for `rke2` and, under that name, its `kubectl`, going by RKE2's documentation. It runs no Kubernetes.

It reads the config files in their order, makes a cluster unless `server` is set, and otherwise joins over port 9345.
As in RKE2, a join needs the token and the node's password, and etcd takes one new member at a time. A node is ready
while its process runs. Servers copy the list of nodes to each other. A config file has one key to a line.
"""

import json
import os
import secrets
import socket
import ssl
import subprocess
import sys
import threading
import time
import urllib.request
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

DATA, ETC = Path("/var/lib/rancher/rke2"), Path("/etc/rancher")
STATE = DATA / "server/db/etcd/member"
JOINING = threading.Lock()


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".new").write_text(text)
    path.with_suffix(".new").rename(path)


def read_config() -> dict[str, Any]:
    config: dict[str, Any] = {}
    for path in [*ETC.glob("rke2/config.yaml"), *sorted(ETC.glob("rke2/config.yaml.d/*.yaml"))]:
        for line in path.read_text().splitlines():
            key, text = line.split(": ", 1)
            key, value = key.strip('"'), json.loads(text) if text[0] in '"[' else text
            config[key.rstrip("+")] = config.get(key[:-1], []) + value if key.endswith("+") else value
    return config


def send(url: str, body: dict[str, Any]) -> Any:
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with urllib.request.urlopen(url, json.dumps(body).encode(), timeout=20, context=context) as answer:
        return json.load(answer)


def publish(state: dict[str, Any]) -> None:
    write(STATE, json.dumps(state))
    for node in state["nodes"].values():
        with suppress(OSError):
            if node["role"] == "server" and node["address"] != socket.gethostname():
                send(f"https://{node['address']}:9345/state", state)


def admit(node: dict[str, Any]) -> dict[str, Any]:
    state: dict[str, Any] = json.loads(STATE.read_text())
    if node["token"].rsplit(":", 1)[-1] != state["token"]:
        return {"error": "token is not valid"}
    if state["nodes"].get(node["name"], node)["password"] != node["password"]:
        return {"error": "Node password rejected, duplicate hostname"}
    if not JOINING.acquire(blocking=node["role"] == "agent"):
        return {"error": "etcdserver: too many learner members in cluster"}
    time.sleep(2 if node["role"] == "server" else 0)
    state.update(json.loads(STATE.read_text()))
    state["nodes"][node["name"]] = node
    publish(state)
    JOINING.release()
    return state


class Supervisor(BaseHTTPRequestHandler):
    def do_HEAD(self) -> None:
        self.send_response(200)
        self.end_headers()

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/state":
            write(STATE, json.dumps(body))
        answer = admit(body) if self.path == "/join" else {}
        self.do_HEAD()
        self.wfile.write(json.dumps(answer).encode())


def serve(state: dict[str, Any]) -> None:
    write(STATE, json.dumps(state))
    write(DATA / "server/token", f"K10{state['id']}::server:{state['token']}\n")
    write(ETC / "rke2/rke2.yaml", f"server: https://127.0.0.1:6443\nclient-key-data: key-of-{state['id']}\n")
    write(DATA / "bin/kubectl", Path(sys.argv[0]).read_text())
    (DATA / "bin/kubectl").chmod(0o755)
    pem = str(DATA / "server/tls.pem")
    make = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-subj"]
    subprocess.run([*make, "/CN=rke2", "-keyout", pem, "-out", pem], check=True, capture_output=True)
    context, server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ThreadingHTTPServer(("", 9345), Supervisor)
    context.load_cert_chain(pem)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()


def run(role: str) -> None:
    config, password = read_config(), ETC / "node/password"
    if not password.exists():
        write(password, secrets.token_hex())
    node = {"role": role, "address": socket.gethostname(), "token": config["token"], "password": password.read_text()}
    node["name"] = config.get("node-name", node["address"])
    if STATE.exists():
        state = json.loads(STATE.read_text())
    elif "server" in config:
        state = send(f"{config['server']}/join", node)
    else:
        state = {"id": secrets.token_hex(8), "token": config["token"], "nodes": {node["name"]: node}}
    if "error" in state:
        sys.exit(f'level=fatal msg="{state["error"]}"')
    write(DATA / "agent/client-kubelet.crt", state["id"])
    write(Path("/run/rke2-flags"), json.dumps(config | {"token": ""}))
    if role == "server":
        serve(state)
    with socket.create_server(("", 10250)) as kubelet, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.sendto(b"READY=1", os.environ["NOTIFY_SOCKET"])
        while True:
            kubelet.accept()[0].close()


def kubectl(words: list[str]) -> None:
    state, named = json.loads(STATE.read_text()), words[words.index("--") + 1]
    if "delete" in words:
        state["nodes"].pop(named.removeprefix("node/"), None)
        publish(state)
    elif node := state["nodes"].get(named):
        with socket.socket() as probe:
            probe.settimeout(3)
            status = "True" if probe.connect_ex((node["address"], 10250)) == 0 else "Unknown"
        print(json.dumps({"status": {"conditions": [{"type": "Ready", "status": status}]}}))


if sys.argv[0].endswith("kubectl"):
    kubectl(sys.argv[1:])
elif sys.argv[1] == "--version":
    print("rke2 version v1.33.1+rke2r1 (0000000)\ngo version go1.24.2")
else:
    run(sys.argv[1])
