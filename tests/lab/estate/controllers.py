#!/usr/bin/env python3
"""controllers.py KUBECONFIG: stands in for controllers that have no images here, as their manuals describe them.

Flux: a GitRepository is ready if its branch can be read with its Secret, and then so is its Kustomization. Nothing is
applied. Longhorn: each worker gets a Node, which takes its disks from the annotation only while it has none.
"""

import base64
import json
import os
import re
import ssl
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

CONFIG = dict(re.findall(r"^ +([\w-]+): (\S+)$", Path(sys.argv[1]).read_text(), re.MULTILINE))
TRUSTED = Path(sys.argv[1]).parent / "gitlab/tls.crt"
SOURCES = "apis/source.toolkit.fluxcd.io/v1/namespaces/flux-system/gitrepositories"
SYNCS = "apis/kustomize.toolkit.fluxcd.io/v1/namespaces/flux-system/kustomizations"
LONGHORN = "apis/longhorn.io/v1beta2/namespaces/longhorn-system/nodes"
# None of this machine's settings.
GIT = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0"}

tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
tls.load_verify_locations(cadata=base64.b64decode(CONFIG["certificate-authority-data"]).decode())
with tempfile.NamedTemporaryFile(buffering=0) as login:
    login.write(base64.b64decode(CONFIG["client-certificate-data"]) + base64.b64decode(CONFIG["client-key-data"]))
    tls.load_cert_chain(login.name)
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls))


def send(path: str, method: str = "GET", body: object = None) -> dict[str, Any]:
    kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
    data = json.dumps(body).encode() if body else None
    request = urllib.request.Request(f"{CONFIG['server']}/{path}", data, {"Content-Type": kind}, method=method)
    try:
        return dict(json.load(opener.open(request, timeout=30)))
    except urllib.error.HTTPError as error:
        if error.code != 404:
            raise
        return {}


def read_branch(spec: dict[str, Any]) -> subprocess.CompletedProcess[str]:
    name = spec.get("secretRef", {}).get("name")
    stored = send(f"api/v1/namespaces/flux-system/secrets/{name}").get("data", {}) if name else {}
    secret = {key: base64.b64decode(value).decode() for key, value in stored.items()}
    secret.setdefault("ca.crt", TRUSTED.read_text())
    url = spec["url"]
    if "password" in secret:
        url = url.replace("://", f"://{secret['username']}:{secret['password']}@")
    with tempfile.TemporaryDirectory() as folder:
        for key in ("identity", "known_hosts", "ca.crt"):
            Path(folder, key).touch(0o600)
            Path(folder, key).write_text(secret.get(key, "") + "\n")
        ssh = "ssh -F none -i identity -o BatchMode=yes -o IdentitiesOnly=yes -o UserKnownHostsFile=known_hosts"
        words = ["git", "ls-remote", "--exit-code", url, f"refs/heads/{spec['ref']['branch']}"]
        variables = GIT | {"GIT_SSH_COMMAND": ssh, "GIT_SSL_CAINFO": "ca.crt"}
        return subprocess.run(words, cwd=folder, env=variables, capture_output=True, text=True)


def report(path: str, live: dict[str, Any], fault: str, status: dict[str, Any]) -> None:
    generation = live["metadata"]["generation"]
    ready = {"type": "Ready", "status": str(not fault), "reason": "Lab", "message": fault}
    ready |= {"observedGeneration": generation, "lastTransitionTime": "2030-01-01T00:00:00Z"}
    status = ({} if fault else status) | {"observedGeneration": generation, "conditions": [ready]}
    status["lastHandledReconcileAt"] = (
        live["metadata"].get("annotations", {}).get("reconcile.fluxcd.io/requestedAt", "")
    )
    if any(live.get("status", {}).get(key) != value for key, value in status.items()):
        send(f"{path}/flux-system/status", "PATCH", {"status": status})


def flux() -> None:
    if not (source := send(f"{SOURCES}/flux-system")):
        return
    listed = read_branch(source["spec"])
    fault = (listed.stderr.strip() or "no such branch") if listed.returncode else ""
    revision = f"{source['spec']['ref']['branch']}@sha1:{listed.stdout[:40]}"
    artifact = {"revision": revision, "path": "a", "url": "http://a", "digest": "sha256:0"}
    report(SOURCES, source, fault, {"artifact": artifact | {"lastUpdateTime": "2030-01-01T00:00:00Z"}})
    if sync := send(f"{SYNCS}/flux-system"):
        report(SYNCS, sync, fault, {"lastAppliedRevision": revision, "lastAttemptedRevision": revision})


def longhorn() -> None:
    if not (listed := send(LONGHORN)):
        return
    known = {node["metadata"]["name"]: node for node in listed["items"]}
    for node in send("api/v1/nodes?labelSelector=!node-role.kubernetes.io/control-plane")["items"]:
        name, labels, notes = (node["metadata"][key] for key in ("name", "labels", "annotations"))
        if name not in known:
            blank = {"apiVersion": "longhorn.io/v1beta2", "kind": "Node", "metadata": {"name": name}}
            send(LONGHORN, "POST", blank | {"spec": {"disks": {}}})
        elif not known[name]["spec"]["disks"] and labels.get("node.longhorn.io/create-default-disk") == "config":
            disks = json.loads(notes["node.longhorn.io/default-disks-config"])
            named = {f"default-disk-{number}": disk for number, disk in enumerate(disks)}
            send(f"{LONGHORN}/{name}", "PATCH", {"spec": {"disks": named}})


while True:
    for reconcile in (flux, longhorn):
        try:
            reconcile()
        except OSError as error:
            print(reconcile.__name__, error, flush=True)
    time.sleep(1)
