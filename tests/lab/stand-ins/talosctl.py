#!/usr/bin/env python3
"""Stands in for talosctl and the nodes behind it, going by Talos' documentation and its messages.

$TALOS_NODES is a folder with a folder for each node. In that, `at` has the address where it answers, `disks` what
`get disks` prints, and `then` its address once it has a config. `config` and `etcd` appear as it gets them.
Each call that changes a node is added to `calls`. With $REAL_TALOSCTL, that program validates configs and every flag.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

NODES = Path(os.environ["TALOS_NODES"])
WORDS = [word for word in sys.argv[1:] if not word.startswith("--")]
FLAGS = dict([*word[2:].split("=", 1), ""][:2] for word in sys.argv[1:] if word.startswith("--"))


def record(node: Path, what: str) -> None:
    with (NODES / "calls").open("a") as calls:
        print(what, node.name, file=calls)


def reach() -> Path:
    found = [at.parent for at in NODES.glob("*/at") if at.read_text().strip() == FLAGS["nodes"]]
    if not found:
        sys.exit("rpc error: code = Unavailable desc = connection error: no route to host")
    if (found[0] / "config").exists() == ("insecure" in FLAGS):
        sys.exit("rpc error: code = Unavailable desc = connection error: tls: certificate required")
    return found[0]


def apply(node: Path) -> None:
    config, new = node / "config", Path(FLAGS["file"]).read_text()
    old = config.read_text() if config.exists() else ""
    reboots = ("sysctls" in old) == ("sysctls" in new) and old != new
    if reboots and FLAGS.get("mode") == "no-reboot":
        sys.exit("rpc error: code = InvalidArgument desc = this config change can't be applied in immediate mode")
    if "dry-run" in FLAGS:
        how = f"Applied configuration {'with' if reboots else 'without'} a reboot (skipped in dry-run)."
        print(f"Dry run summary:\n{how}\nConfig diff:\n\n{'No changes.' if old == new else new}", file=sys.stderr)
        return
    record(node, "apply")
    config.write_text(new)
    if (node / "then").exists():
        (node / "then").rename(node / "at")


def answer(node: Path) -> None:
    has_etcd = (node / "etcd").exists()
    match WORDS:
        case ["get", "disks"]:
            print((node / "disks").read_text())
        case ["get", "machineconfig", "v1alpha1"]:
            print(json.dumps({"metadata": {"id": "v1alpha1"}, "spec": (node / "config").read_text()}, indent=4))
        case ["apply-config"]:
            apply(node)
        case ["list", "/var/lib/etcd"]:
            print("NODE NAME", *(f"{FLAGS['nodes']} {name}" for name in [".", "member"][: 1 + has_etcd]), sep="\n")
        case ["bootstrap"] if has_etcd:
            sys.exit("rpc error: code = AlreadyExists desc = etcd data directory is not empty")
        case ["bootstrap"] if (node / "clock-unset").exists():
            (node / "clock-unset").unlink()
            sys.exit("rpc error: code = FailedPrecondition desc = time is not in sync yet")
        case ["bootstrap"]:
            record(node, "bootstrap")
            (node / "etcd").touch()
        case ["etcd", "members"] if has_etcd:
            print("NODE ID HOSTNAME PEER URLS CLIENT URLS LEARNER")
            for data in NODES.glob("*/etcd"):
                own = re.findall(r"([\d.]+)/24", data.with_name("config").read_text())[0]
                print(FLAGS["nodes"], 1, data.parent.name, f"https://{own}:2380", f"https://{own}:2379", "false")
        case ["etcd", "snapshot", path] if has_etcd:
            Path(path).write_text("etcd")
        case ["config", "new", path]:
            Path(path).write_text(Path(FLAGS["talosconfig"]).read_text())
        case ["kubeconfig", "-"]:
            print((NODES / "kubeconfig").read_text(), end="")
        case _:
            sys.exit("rpc error: code = DeadlineExceeded desc = context deadline exceeded")


if real := os.environ.get("REAL_TALOSCTL"):
    only_parse = [] if WORDS == ["validate"] else ["--help"]
    if status := subprocess.run([real, *sys.argv[1:], *only_parse], stdout=subprocess.DEVNULL, check=False).returncode:
        sys.exit(status)
if WORDS != ["validate"]:
    answer(reach())
