#!/usr/bin/env python3
"""Record what real Ansible answers to the probes, for `cargo test` to compare against.

usage: record.py VERSION PATH/TO/ansible-playbook [TOPIC...]

A probe is one line of probes/TOPIC.txt, whose first line names the versions it is for:

    EXPRESSION          rendered as {{ EXPRESSION }}
    text: TEMPLATE      rendered as a playbook value
    file: TEMPLATE      rendered as a template file
    when: CONDITION
    with_NAME: YAML     the items of a loop

The sign ⏎ stands for a newline. Variables come from project/vars.yml.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent


def task(probe: str, index: int, project: Path) -> str:
    """One task in YAML, which registers its outcome as r<index>."""
    kind, _, body = probe.replace("⏎", "\n").partition(": ")
    if kind == "when":
        lines = ["debug: {msg: x}", f"when: {json.dumps(body)}"]
    elif kind.startswith("with_"):
        lines = ["debug: {msg: x}", f"{kind}: {body}"]
    elif kind == "file":
        (project / f"templates/{index}.j2").write_text(body)
        lines = [f"template: {{src: {index}.j2, dest: '{project}/{index}.out'}}"]
    else:
        template = body if kind == "text" else "{{ " + probe.replace("⏎", "\n") + " }}"
        lines = [f"debug: {{msg: [{json.dumps(template, ensure_ascii=False)}]}}"]
    return "  - " + "\n    ".join([*lines, f"register: r{index}", "ignore_errors: true"]) + "\n"


def answer(probe: str, index: int, result: dict[str, Any], project: Path) -> Any:
    """A list holding the value (empty if it was omitted), or "error"."""
    if result.get("failed") or isinstance(result.get("msg"), str) and "VARIABLE IS NOT DEFINED" in result["msg"]:
        return "error"
    if probe.startswith("when: "):
        return [not result.get("skipped")]
    if probe.startswith("with_"):
        return [[each.get("item") for each in result.get("results", [])]]
    if probe.startswith("file: "):
        return [(project / f"{index}.out").read_bytes().decode()]
    return result["msg"]


def record(probes: list[str], ansible_playbook: str) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(shutil.copytree(HERE / "project", Path(scratch) / "project"))
        results = ", ".join(f"r{index}" for index in range(len(probes)))
        (project / "play.yml").write_text(
            "- hosts: n1\n  gather_facts: false\n  tasks:\n"
            + "".join(task(probe, index, project) for index, probe in enumerate(probes))
            + f"  - copy: {{content: '{{{{ [{results}] | to_json }}}}', dest: '{project}/results.json'}}\n"
        )
        (project / "group_vars").mkdir()
        shutil.copy(project / "vars.yml", project / "group_vars/all.yml")
        settings = {"ANSIBLE_ALLOW_BROKEN_CONDITIONALS": "true", "ANSIBLE_PYTHON_INTERPRETER": sys.executable}
        subprocess.run(
            [ansible_playbook, "-i", "n1,n2,", "-c", "local", "--vault-password-file", "vault-password", "play.yml"],
            cwd=project,
            env=os.environ | settings,
            stdin=subprocess.DEVNULL,
            check=True,
        )
        outcomes = json.loads((project / "results.json").read_text())
        pairs = [[probe, answer(probe, index, outcomes[index], project)] for index, probe in enumerate(probes)]
        return "".join(json.dumps(pair, ensure_ascii=False) + "\n" for pair in pairs).replace(str(project), "PROJECT")


def main() -> None:
    version, ansible_playbook, *topics = sys.argv[1:]
    for path in sorted((HERE / "probes").glob("*.txt")):
        header, *lines = path.read_text().splitlines()
        if version in header.split() and (not topics or path.stem in topics):
            probes = [line for line in lines if line and not line.startswith("# ")]
            (HERE / f"answers/{path.stem}-{version}.jsonl").write_text(record(probes, ansible_playbook))


if __name__ == "__main__":
    main()
