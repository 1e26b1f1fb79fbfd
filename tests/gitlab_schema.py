#!/usr/bin/env python3
"""gitlab_schema.py [PIPELINE...]: check the component, and each pipeline (by default the examples'), against GitLab's
schema. Run it with a Python that has check-jsonschema, which carries a copy of that schema.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

ROOT = Path(__file__).resolve().parent.parent
COMPONENT = ROOT / "templates/hostwright.yml"
SHARDS = ROOT / "templates/shards.yml"
SAMPLE_INPUTS = {"name": "site", "playbook": "site.yml", "image": "registry.example.com/hostwright:1"}
PLACEHOLDER = re.compile(r"\$\[\[ *inputs\.([\w-]+) *\]\]")
CHECKER = "check_jsonschema --builtin-schema vendor.gitlab-ci --regex-variant nonunicode"


def documents(path: Path) -> list[Any]:
    return list(YAML(typ="safe").load_all(path))


def filled(node: Any, inputs: dict[str, Any]) -> Any:
    if isinstance(node, dict):
        return {filled(key, inputs): filled(value, inputs) for key, value in node.items()}
    if isinstance(node, list):
        return [filled(item, inputs) for item in node]
    if isinstance(node, str) and (whole := PLACEHOLDER.fullmatch(node)):
        return inputs[whole[1]]
    if isinstance(node, str):
        return PLACEHOLDER.sub(lambda found: str(inputs[found[1]]), node)
    return node


def jobs_of_component(given: dict[str, Any], where: Path) -> Any:
    """The schema knows nothing of inputs, so they are checked and filled in first."""
    header, jobs = documents(COMPONENT)
    declared = header["spec"]["inputs"]
    inputs = {name: spec["default"] for name, spec in declared.items() if "default" in spec} | given
    if wrong := sorted(inputs.keys() ^ declared.keys()):
        sys.exit(f"{where}: unknown or missing inputs: {', '.join(wrong)}")
    for name, value in inputs.items():
        kind = bool if declared[name].get("type") == "boolean" else str
        if not isinstance(value, kind) or not re.search(declared[name].get("regex", ""), str(value)):
            sys.exit(f"{where}: the input {name} cannot be {value!r}")
    return filled(jobs, inputs)


def parts(pipelines: list[Path]) -> Iterator[tuple[str, Any]]:
    yield "component-header", documents(COMPONENT)[0]
    yield "component", jobs_of_component(SAMPLE_INPUTS, COMPONENT)
    header, overlay = documents(SHARDS)
    yield "shards-header", header
    jobs = jobs_of_component(SAMPLE_INPUTS, COMPONENT)
    overlay = filled(overlay, SAMPLE_INPUTS | {"count": 4, "resource_group": "production"})
    yield "shards", jobs | {name: jobs[name] | more for name, more in overlay.items()}
    for path in pipelines:
        pipeline = documents(path)[-1]
        yield path.parent.name, pipeline
        includes = pipeline.get("include", [])
        for include in includes if isinstance(includes, list) else [includes]:
            if isinstance(include, dict) and "inputs" in include:
                yield f"{path.parent.name}-include", jobs_of_component(include["inputs"], path)


def main() -> int:
    pipelines = [Path(name).resolve() for name in sys.argv[1:]] or sorted(ROOT.glob("examples/*/.gitlab-ci.yml")) + [
        ROOT / ".gitlab-ci.yml"
    ]
    with tempfile.TemporaryDirectory() as folder:
        files = {f"{number}-{name}.json": part for number, (name, part) in enumerate(parts(pipelines))}
        for name, part in files.items():
            Path(folder, name).write_text(json.dumps(part))
        return subprocess.run([sys.executable, "-m", *CHECKER.split(), *files], cwd=folder).returncode


if __name__ == "__main__":
    sys.exit(main())
