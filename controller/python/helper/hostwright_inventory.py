"""Inventory plugins and vars plugins."""

from __future__ import annotations

from typing import Any

from ansible.inventory.group import Group
from ansible.inventory.host import Host
from ansible.inventory.manager import InventoryManager
from ansible.plugins import loader as plugins
from hostwright_wire import line

# The controller knows these by itself.
DERIVED = ("inventory_file", "inventory_dir")


def parse(request: dict[str, Any], loader: Any) -> dict[str, Any] | None:
    """The inventory after a source, with only the variables that it set. None if the plugin does not take it."""
    manager = InventoryManager(loader=loader, sources=[], parse=False)
    inventory, before = manager._inventory, request["inventory"]
    fill(inventory, before)
    plugin = plugins.inventory_loader.get(request["plugin"])
    if not plugin.verify_file(request["source"]):
        return None
    line.tell("running", file=request["file"])
    parse_or_raise(manager, plugin, request["source"], request["trusts_cache"])

    def new_in(variables: dict[str, Any], old: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in variables.items() if key not in DERIVED and old.get(key, ...) != value}

    groups = {
        name: {
            "hosts": [host.name for host in group.hosts if host.name in inventory.hosts],
            "children": [child.name for child in group.child_groups if child.name in inventory.groups],
            "vars": new_in(group.vars, before["groups"].get(name, {}).get("vars", {})),
        }
        for name, group in inventory.groups.items()
    }
    hosts = {name: new_in(host.vars, before["hosts"].get(name, {})) for name, host in inventory.hosts.items()}
    return {"groups": groups, "hosts": hosts}


def fill(inventory: Any, listing: dict[str, Any]) -> None:
    for name, variables in listing["hosts"].items():
        inventory.add_host(name)
        inventory.hosts[name].vars.update(variables)
    for name, group in listing["groups"].items():
        inventory.groups[inventory.add_group(name)].vars.update(group["vars"])
    for name, group in listing["groups"].items():
        for child in group["children"]:
            inventory.groups[name].add_child_group(inventory.groups[child])
        for host in group["hosts"]:
            inventory.groups[name].add_host(inventory.hosts[host])


def parse_or_raise(manager: Any, plugin: Any, source: str, trusts_cache: bool) -> None:
    """The manager would make only a warning of the plugin's error, and go on with some of the hosts."""
    failures: list[Exception] = []
    parse_source = plugin.parse

    def parse_and_note(*positional: Any, **named: Any) -> None:
        try:
            parse_source(*positional, **named)
        except Exception as error:
            failures.append(error)

    plugin.parse = parse_and_note
    manager._fetch_inventory_plugins = lambda: [plugin]
    manager.parse_source(source, cache=trusts_cache)
    if failures:
        raise failures[0]


def variables(request: dict[str, Any], loader: Any) -> Any:
    """What one vars plugin gives a host or a group."""
    plugin = plugins.vars_loader.get(request["plugin"])
    if getattr(plugin, "REQUIRES_ENABLED", False) and not request["is_enabled"]:
        return {}
    entity = Host(request["name"]) if request["is_host"] else Group(request["name"])
    entity.vars.update(request["vars"])
    for relative in request["relatives"]:
        if request["is_host"]:
            Group(relative).add_host(entity)
        else:
            entity.add_host(Host(relative))
    return plugin.get_vars(loader, request["folder"], [entity]) or {}
