"""Filters, tests and lookups. Ansible's own templates call them, so each gets the context that it asks for."""

from __future__ import annotations

import gc
import re
from pathlib import Path
from typing import Any

import hostwright_project as project
import hostwright_series as series
from ansible.plugins import loader as plugins
from hostwright_variables import Variables
from hostwright_wire import OMIT, Encoded, line

warm: set[tuple[str, str]] = set()


def find(request: dict[str, Any], loader: Any) -> dict[str, Any] | None:
    kind, name = request["plugin_kind"], request["name"]
    if kind in ("filter", "test"):
        try:
            plugin = getattr(plugins, f"{kind}_loader").get(name)
        except KeyError:
            plugin = None
    else:
        plugin = getattr(plugins, f"{kind}_loader").get(name, class_only=True)
    word = re.compile(rf"\b{re.escape(name.rpartition('.')[2])}\b")
    for file, error in project.broken_files.items():
        if plugin is None and word.search(Path(file).read_text(errors="replace")):
            line.tell("running", file=file)
            raise error
    return None if plugin is None else {"file": plugin._original_path}


def warm_up(request: dict[str, Any], loader: Any) -> None:
    """Imports a plugin, and what Ansible needs to call one."""
    if (request["plugin_kind"], request["name"]) in warm:
        return
    warm.add((request["plugin_kind"], request["name"]))
    find(request, loader)
    series.evaluate("[] | length", {}, {}, loader, str)
    gc.freeze()


def call(request: dict[str, Any], loader: Any) -> Any:
    operands: dict[str, Any] = {}

    def operand(value: Any) -> str:
        if value is OMIT:
            return "omit"
        name = f"_hostwright_{len(operands)}"
        operands[name] = value
        return name

    kind, name = request["plugin_kind"], request["name"]
    arguments = [operand(value) for value in request["positional"]]
    pairs = (f"{operand(key)}: {operand(value)}" for key, value in request["named"].items())
    arguments.append("**{" + ", ".join(pairs) + "}")
    if kind == "lookup":
        expression = f"query({', '.join([operand(name), *map(operand, request['input']), *arguments])})"
    else:
        # The controller has checked that the name is only a name.
        expression = f"{operand(request['input'])} {'|' if kind == 'filter' else 'is'} {name}({', '.join(arguments)})"
    return series.evaluate(expression, operands, Variables(), loader, Encoded)
