#!/usr/bin/env python3
"""fleet.py STATE COUNT: write the agents' settings and certificates, the inventory and the play for fleet.sh."""

import hashlib
import json
import subprocess
import sys
from pathlib import Path

HOSTS = 4
FIRST_PORT = 20000
# The agents of one lab host share its files, so one of them can set them up for all.
TASKS = [
    "file: {path: '/srv/{{ ansible_host }}', state: directory}",
    "copy: {content: '{{ ansible_host }} NUMBER', dest: '/srv/{{ ansible_host }}/NUMBER'}",
    "lineinfile: {path: '/srv/{{ ansible_host }}/lines', line: 'line NUMBER', create: true}",
    # With get_mime the hosts' `file` would take most of the machine, and the controller is what is measured.
    "stat: {path: '/srv/{{ ansible_host }}/lines', get_mime: false}, register: seen",
    "set_fact: {size: '{{ seen.stat.size }}'}",
]


def bundle(name: str, authority: Path) -> str:
    """What `enroll` would leave in host.pem."""
    server = hashlib.sha256(name.encode()).hexdigest()[:60] + ".hostwright.invalid"
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
    command += ["-keyout", "-", "-out", "-", "-days", "2"]
    command += ["-CA", str(authority), "-CAkey", str(authority), "-subj", f"/CN={name}"]
    for extension in [f"subjectAltName=DNS:{server}", "extendedKeyUsage=serverAuth", "basicConstraints=CA:FALSE"]:
        command += ["-addext", extension]
    own = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    text = authority.read_text()
    return own + text[text.rindex("-----BEGIN CERTIFICATE") :]


def main(state: Path, count: int) -> None:
    inventory = ["dead ansible_host=10.77.0.15", "[fleet]"]
    for number in range(count):
        name, host, port = f"n{number:04}", number % HOSTS + 1, FIRST_PORT + number
        folder = state / f"agents/h{host}/{name}/etc"
        folder.mkdir(parents=True)
        (folder / "host.pem").write_text(bundle(name, state / "pki/authority.pem"))
        settings = {"version": 1, "name": name, "heal_every_ms": 86_400_000, "heal_mode": "report", "listen": port}
        (folder / "agent.json").write_text(json.dumps(settings | {"login_user": "root", "metrics_folder": "/none"}))
        inventory.append(f"{name} ansible_host=10.77.0.{10 + host} hostwright_agent_port={port}")
    (state / "fleet.ini").write_text("\n".join([*inventory, "[all:vars]", "ansible_connection=agent", ""]))
    tasks = [f"    - {{{TASKS[number % len(TASKS)].replace('NUMBER', str(number))}}}" for number in range(100)]
    (state / "play.yml").write_text("\n".join(["- hosts: all", "  gather_facts: false", "  tasks:", *tasks, ""]))


main(Path(sys.argv[1]), int(sys.argv[2]))
