"""A task's variables, which stay with the controller until a plugin reads them."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any

import hostwright_series as series
from ansible.config.manager import ConfigManager
from ansible.vars.hostvars import HostVars
from hostwright_wire import encode, line

REMOVED = object()


class Variables(MutableMapping[str, Any]):
    """The controller renders a variable that is read, so that it has one value everywhere and its secrets are known.

    One that cannot be rendered comes as it was written. So do all, once a plugin has gone through their names: it may
    be making a copy, which must not run every lookup.
    """

    def __init__(self, host: str | None = None, provided: dict[str, Any] | None = None) -> None:
        self.host = host
        self.provided = provided or {}
        # What the plugin has set.
        self.own: dict[str, Any] = {}
        self.read: dict[str, Any] = {}
        self.is_listed = False

    def __getitem__(self, name: str) -> Any:
        for layer in (self.own, self.provided, self.read):
            if name in layer:
                value = layer[name]
                break
        else:
            value = self.read[name] = self.fetch(name)
        if value is REMOVED:
            raise KeyError(name)
        return value

    def fetch(self, name: str) -> Any:
        if name == "hostvars":
            return all_hosts()
        if name == "vars":
            return self
        own = {key: value for key, value in self.own.items() if value is not REMOVED}
        renders = not self.is_listed and is_plain(own)
        found = line.ask("variable", host=self.host, name=name, renders=renders, own=own if renders else {})
        return found[0] if found else REMOVED

    def __contains__(self, name: object) -> bool:
        for layer in (self.own, self.provided, self.read):
            if name in layer:
                return layer[name] is not REMOVED
        return name == "vars" or bool(line.ask("has_variable", host=self.host, name=name))

    def __setitem__(self, name: str, value: Any) -> None:
        self.own[name] = value
        self.read.clear()

    def __delitem__(self, name: str) -> None:
        self[name] = REMOVED

    def is_fact(self, name: str) -> bool:
        return name not in self.own and bool(line.ask("is_fact", host=self.host, name=name))

    def names(self) -> list[str]:
        unlisted = ["hostvars"] if "hostvars" in self else []
        names = dict.fromkeys([*line.ask("variable_names", host=self.host), *unlisted, *self.provided, *self.own])
        return [name for name in names if self.own.get(name) is not REMOVED]

    def __iter__(self) -> Iterator[str]:
        self.is_listed = True
        return iter(self.names())

    def __len__(self) -> int:
        return len(self.names())

    def __bool__(self) -> bool:
        return True

    def copy(self) -> Variables:
        other = Variables(self.host, self.provided)
        other.own, other.read = dict(self.own), dict(self.read)
        return other

    __copy__ = copy

    def __deepcopy__(self, memo: object) -> Variables:
        other = self.copy()
        other.read.clear()
        return other

    def __or__(self, stronger: Mapping[str, Any]) -> Variables:
        other = self.copy()
        other.update(stronger)
        return other

    def __ror__(self, weaker: Mapping[str, Any]) -> Variables:
        return self | {name: value for name, value in weaker.items() if name not in self}


def is_plain(own: dict[str, Any]) -> bool:
    """Whether the controller can render with these: they hold no lazy mapping, no object and no template."""
    if any(isinstance(value, (Variables, HostVars)) for value in own.values()):
        return False
    try:
        return "'$': 'authored'" not in repr(encode(own))
    except TypeError:
        return False


class Hosts:
    """As much of an inventory and a variable manager as Ansible's `hostvars` asks of them."""

    @property
    def hosts(self) -> list[str]:
        return list(line.ask("host_names"))

    def get_host(self, name: str) -> str | None:
        return name if line.ask("has_host", name=name) else None

    def get_vars(self, play: object = None, host: object = None, **_: object) -> Variables:
        return Variables(None if host is None else str(host))


def all_hosts() -> Any:
    return HostVars(inventory=Hosts(), variable_manager=Hosts(), loader=None)


def keep_facts_from_options() -> None:
    """A plugin takes options from variables, such as which program to run. A host must not choose those."""
    look_through = ConfigManager._loop_entries

    def without_facts(self: Any, container: Any, entries: list[dict[str, str]]) -> Any:
        for layer in container.maps if isinstance(container, ChainMap) else [container]:
            if isinstance(layer, Variables):
                entries = [entry for entry in entries if not layer.is_fact(entry["name"])]
        return look_through(self, container, entries)

    ConfigManager._loop_entries = without_facts


def admit_to_templates() -> None:
    """Since 2.19 templates take only dictionaries of variables. This has them take ours, one name at a time."""
    if not series.HAS_TAGS:
        return
    from ansible._internal._templating import _jinja_bits

    layers_of = _jinja_bits._flatten_and_lazify_vars

    class Layer(Mapping[str, Any]):
        def __init__(self, variables: Variables) -> None:
            self.variables = variables

        def __getitem__(self, name: str) -> Any:
            if name == "vars":
                return self
            return next(iter(layers_of({name: self.variables[name]})))[name]

        def __contains__(self, name: object) -> bool:
            return name in self.variables

        def __iter__(self) -> Iterator[str]:
            return iter(self.variables)

        def __len__(self) -> int:
            return len(self.variables)

    def layers(variables: Any) -> Any:
        return [Layer(variables)] if isinstance(variables, Variables) else layers_of(variables)

    _jinja_bits._flatten_and_lazify_vars = layers
