"""Finds a module, reads its documentation, and has Ansible pack it for a host."""

from __future__ import annotations

import ast
import base64
import importlib
import re
import sys
from pathlib import Path
from typing import Any

import hostwright_project as project
import hostwright_series as series
from ansible import constants
from ansible.errors import AnsibleError
from ansible.executor.module_common import modify_module
from ansible.plugins import loader as plugins
from ansible.template import Templar
from ansible.utils import plugin_docs
from ansible.utils.collection_loader._collection_finder import _get_collection_metadata
from hostwright_wire import line


def about(request: dict[str, Any], loader: Any) -> dict[str, Any]:
    return {"version": series.VERSION, "python": sys.executable, "python_version": sys.version.split()[0]}


def searched(request: dict[str, Any]) -> list[str] | None:
    return [*request["collections"], "ansible.legacy"] if request["collections"] else None


def resolve(request: dict[str, Any], loader: Any) -> dict[str, Any]:
    name, collections = request["name"], searched(request)
    module = plugins.module_loader.find_plugin_with_context(name, collection_list=collections)
    action_name = module.action_plugin if module.resolved and module.action_plugin else name
    action = plugins.action_loader.find_plugin_with_context(action_name, collection_list=collections)
    found = module if module.resolved else action
    names = [*(found.redirect_list or module.redirect_list or [name]), found.resolved_fqcn or name]
    return {
        "names": names if found.resolved else [name, *module.redirect_list],
        "module_file": module.plugin_resolved_path if module.resolved else None,
        "action_name": action_name,
        "action_file": action.plugin_resolved_path if action.resolved else None,
        "groups": groups_of(names[-1]) if found.resolved else [],
        "neighbours": None if found.resolved else neighbours_of((module.redirect_list or [name])[-1]),
    }


def neighbours_of(name: str) -> list[str] | None:
    """The modules of its collection. None if that is not installed."""
    collection = ".".join(name.split(".")[:2])
    try:
        package = importlib.import_module(f"ansible_collections.{collection}.plugins.modules")
    except (ImportError, ValueError):
        return None
    return [f"{collection}.{file.stem}" for folder in package.__path__ for file in Path(folder).glob("*.py")]


def groups_of(name: str) -> list[str]:
    """Those of its own collection, for `module_defaults`."""
    if name.count(".") < 2:
        return []
    namespace, collection, short = name.split(".", 2)
    groups = _get_collection_metadata(f"{namespace}.{collection}").get("action_groups") or {}
    found = [group for group, members in groups.items() if name in members or short in members]
    for group in found:
        found.extend(outer for outer, members in groups.items() if outer not in found and extends(members, group))
    return found


def extends(members: list[Any], group: str) -> bool:
    extended = [member.get("metadata", {}).get("extend_group", []) for member in members if isinstance(member, dict)]
    names = [name for entry in extended for name in ([entry] if isinstance(entry, str) else entry)]
    return any(name.rpartition(".")[2] == group for name in names)


def document(request: dict[str, Any], loader: Any) -> dict[str, Any] | None:
    """None if it documents no arguments."""
    try:
        with project.without_warnings():
            docs = plugin_docs.get_plugin_docs(
                request["name"], "module", plugins.module_loader, plugins.fragment_loader, False
            )[0]
    except AnsibleError:
        return None
    if not isinstance(docs.get("options"), dict) or not docs["options"]:
        return None
    nodes = [node for file in request["files"] for node in nodes_of(Path(file))]
    return {"options": docs["options"], "words": words_in(nodes), "needs": needs_in(nodes)}


def nodes_of(file: Path) -> list[ast.AST]:
    try:
        return list(ast.walk(ast.parse(file.read_bytes())))
    except (SyntaxError, ValueError):
        return []


def words_in(nodes: list[ast.AST]) -> list[str]:
    """The code's short strings and keywords."""
    strings = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    keywords = [node.arg for node in nodes if isinstance(node, ast.keyword) and node.arg]
    return sorted({word for word in strings + keywords if len(word) < 80})


def entries_of(node: ast.AST) -> dict[Any, ast.AST]:
    """Of a dictionary, written with braces or as `dict(...)`."""
    if isinstance(node, ast.Dict):
        return {key.value: node.values[at] for at, key in enumerate(node.keys) if isinstance(key, ast.Constant)}
    if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "dict":
        return {keyword.arg: keyword.value for keyword in node.keywords}
    return {}


def needs_in(nodes: list[ast.AST]) -> dict[str, bool]:
    """For each argument that is specified in the code, whether a task must give it."""
    specs = [(name, entries_of(spec)) for node in nodes for name, spec in entries_of(node).items()]
    return {
        str(name): getattr(spec.get("required"), "value", False) is True and "fallback" not in spec
        for name, spec in specs
        if spec.keys() & {"type", "required", "default"}
    }


def pack(request: dict[str, Any], loader: Any) -> dict[str, Any]:
    file = request["file"]
    line.tell("running", file=file)
    source = Path(file).read_bytes()
    built = modify_module(
        module_name=request["name"],
        module_path=file,
        module_args={},
        templar=Templar(loader=loader),
        task_vars={"ansible_python_interpreter": sys.executable},
        module_compression="ZIP_DEFLATED",
    )
    wrapper, style = (built.b_module_data, built.module_style) if series.HAS_TAGS else built[:2]
    first_line = source.partition(b"\n")[0]
    packed = {
        "style": style,
        "shebang": first_line[2:].decode(errors="replace").strip() if first_line.startswith(b"#!") else None,
        "knows_check_mode": b"_ansible_check_mode" in source,
    }
    if style != "new":
        return packed
    # Ansible's wrapper holds the archive as base64, and the names that start it. Only those are used.
    archive = re.search(rb"UEsDB[A-Za-z0-9+/=]+", wrapper)
    name = re.search(rb"(?:module_fqn|mod_name)='([^']+)'", wrapper)
    profile = re.search(rb"profile='(\w+)'", wrapper)
    if archive and name:
        found = {"archive": base64.b64decode(archive[0]), "name": name[1].decode(), "knows_check_mode": True}
        return {**packed, **found, "style": "archive", "profile": profile[1].decode() if profile else ""}
    if b"<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>" in source:
        return {**packed, "style": "spliced"}
    raise AnsibleError("it is a module for Windows")


def discovery() -> dict[str, Any]:
    setting = constants.config.get_config_value
    return {"interpreter": setting("INTERPRETER_PYTHON"), "candidates": setting("INTERPRETER_PYTHON_FALLBACK")}
