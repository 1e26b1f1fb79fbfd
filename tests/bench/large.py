#!/usr/bin/env python3
"""large.py [KUBESPRAY]: the controller's CPU for large inputs, with no host. Each figure is a median of three.

Settings: HOSTWRIGHT (the program), PEERS (a venv with Ansible). KUBESPRAY is a checkout of it.
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

HOSTWRIGHT = os.environ.get("HOSTWRIGHT", "hostwright")
PEERS = Path(os.environ.get("PEERS", Path.home() / ".cache/hostwright-lab/ansible"), "bin")
GROUPS = 100
# The task of each play, and its larger size.
GROWING = {
    "loop": ("{set_fact: {last: '{{ item }}'}, loop: '{{ range(size) | list }}', register: all}", 10_000),
    "includes": ("{include_tasks: one.yml, loop: '{{ range(size) | list }}'}", 1_000),
    "hostvars": ("debug: {msg: \"{{ lookup('template', 'peers.j2') | length }}\"}", 10_000),
}


def cpu(folder: Path, *command: str | Path) -> float:
    def once() -> float:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        quiet = subprocess.DEVNULL
        subprocess.run(command, cwd=folder, check=True, stdin=quiet, stdout=quiet, stderr=quiet)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    return statistics.median(once() for _ in range(3))


def write_inventory(folder: Path, count: int) -> None:
    (folder / "group_vars").mkdir(exist_ok=True)
    lines = []
    for group in range(GROUPS):
        lines.append(f"[rack{group}]")
        lines += [f"n{host} ansible_host=10.0.{host // 256}.{host % 256}" for host in range(group, count, GROUPS)]
        (folder / f"group_vars/rack{group}.yml").write_text(f"rack: {group}\nzone: z{group % 3}\nntp: [a, b]\n")
    (folder / "hosts.ini").write_text("\n".join(lines))


def beside(case: str, theirs: float, ours: float) -> None:
    print(f"{case}: Ansible {theirs:.2f} s, hostwright {ours:.3f} s, {theirs / ours:.0f} times as fast", flush=True)


def main(folder: Path) -> None:
    (folder / "one.yml").write_text("- set_fact: {last: '{{ item }}'}\n")
    (folder / "peers.j2").write_text(
        "{% for h in groups.all %}{{ hostvars[h].ansible_host }} {{ hostvars[h].zone }}\n{% endfor %}"
    )
    for case, (task, size) in GROWING.items():
        times = []
        for count in (size // 10, size):
            write_inventory(folder, count if case == "hostvars" else 1)
            play = f"[{{hosts: localhost, gather_facts: false, vars: {{size: {count}}}, tasks: [{task}]}}]"
            (folder / "play.yml").write_text(play)
            times.append(cpu(folder, HOSTWRIGHT, "run", "-i", "hosts.ini", "play.yml"))
        print(f"{case}: {times[0]:.3f} s for {size // 10}, {times[1]:.3f} s for {size}", flush=True)

    write_inventory(folder, 10_000)
    listing = ["-i", "hosts.ini", "--list"]
    ours = cpu(folder, HOSTWRIGHT, "inventory", *listing)
    beside("inventory of 10,000", cpu(folder, PEERS / "ansible-inventory", *listing), ours)
    for kubespray in map(Path, sys.argv[1:]):
        listing = ["-i", "inventory/sample/inventory.ini", "cluster.yml", "--list-tasks"]
        ours = cpu(kubespray, HOSTWRIGHT, "run", *listing)
        beside("kubespray's tasks", cpu(kubespray, PEERS / "ansible-playbook", *listing), ours)


with tempfile.TemporaryDirectory() as scratch:
    main(Path(scratch))
