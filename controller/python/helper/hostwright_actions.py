"""Runs an action plugin. Whatever it does to its host, the controller does for it."""

from __future__ import annotations

import base64
import contextlib
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import hostwright_modules as modules
import hostwright_series as series
from ansible.errors import AnsibleActionFail, AnsibleActionSkip, AnsibleError
from ansible.playbook.block import Block
from ansible.playbook.play import Play
from ansible.playbook.play_context import PlayContext
from ansible.playbook.task import Task
from ansible.plugins import loader as plugins
from ansible.plugins.action import ActionBase
from ansible.plugins.connection import ConnectionBase
from ansible.template import Templar
from hostwright_variables import Hosts, Variables
from hostwright_wire import line


class Become:
    """The agent changes user, so a command needs no wrapping."""

    pipelining = True

    def __init__(self, user: str, method: str) -> None:
        self.name, self.user = method, user

    def get_option(self, option: str, **_: object) -> str:
        return {"become_user": self.user}[option]

    def build_become_command(self, command: str, shell: object) -> str:
        return command


class Connection(ConnectionBase):  # type: ignore[misc]
    transport = "ssh"

    def __init__(self, context: Any, options: dict[str, Any]) -> None:
        super().__init__(context)
        self.options = options
        self.transport = self._load_name = options["connection"]
        self._shell.set_options(var_options={"ansible_remote_tmp": options["remote_tmp"]})
        if options["become_user"]:
            self.become = Become(options["become_user"], options["become_method"])

    def get_option(self, option: str, hostvars: object = None) -> Any:
        return self.options[option]

    def _connect(self) -> Connection:
        return self

    def close(self) -> None:
        pass

    def reset(self) -> None:
        line.ask("reset")

    def exec_command(self, cmd: str, in_data: bytes | None = None, sudoable: bool = True) -> tuple[int, bytes, bytes]:
        ended = line.ask("command", line=cmd, input=in_data, becomes=sudoable and self.become is not None)
        return ended["rc"], ended["stdout"], ended["stderr"]

    def put_file(self, in_path: str, out_path: str) -> None:
        line.ask("put_file", source=str(Path(in_path).absolute()), destination=out_path)

    def fetch_file(self, in_path: str, out_path: str) -> None:
        result = line.ask("module", name="ansible.builtin.slurp", arguments={"src": in_path}, becomes=True)
        if result.get("failed"):
            raise AnsibleError(result.get("msg"))
        Path(out_path).write_bytes(base64.b64decode(result["content"]))


def execute_module(
    self: Any,
    module_name: str | None = None,
    module_args: dict[str, Any] | None = None,
    tmp: object = None,
    task_vars: object = None,
    persist_files: bool = False,
    delete_remote_tmp: object = None,
    wrap_async: bool = False,
    ignore_unknown_opts: bool = False,
) -> Any:
    task = self._task
    if task.check_mode and not self._supports_check_mode:
        raise AnsibleActionSkip("the action cannot run in check mode")
    environment: dict[str, Any] = {}
    self._compute_environment_string(environment)
    result = line.ask(
        "module",
        name=module_name or task.action,
        arguments=task.args if module_args is None else module_args,
        check_mode=bool(task.check_mode),
        is_async=bool(wrap_async),
        ignores_unknown=ignore_unknown_opts,
        becomes=self._connection.become is not None,
        environment=environment,
        no_log=bool(task.no_log),
    )
    return {"failed": False, **result} if series.SERIES >= (2, 21) else result


def make_task(about: dict[str, Any]) -> Any:
    class PlacedTask(Task):  # type: ignore[misc]
        def get_search_path(self) -> list[str]:
            return list(about["search_path"])

        def get_path(self) -> str:
            return str(about["place"])

        def get_variable_manager(self) -> Hosts:
            return Hosts()

    play = Play()
    play.name, play.hosts = about.get("play"), about.get("play_hosts")
    play._action_groups = {}
    task = PlacedTask(block=Block(play=play))
    for keyword, value in about["keywords"].items():
        setattr(task, keyword, value)
    task._finalized = task._squashed = True
    task.collections = modules.searched(about)
    if about["role"]:
        name, folder = about["role"]
        task._role = SimpleNamespace(_role_name=name, _role_path=folder, get_name=lambda **_: name)
    return task


def make_connection(options: dict[str, Any], task: Any) -> Any:
    context = PlayContext()
    for name in ("connection", "remote_addr", "remote_user", "port", "executable", "become_user", "become_method"):
        setattr(context, name, options[name])
    context.become, context.check_mode, context.diff = bool(options["become_user"]), task.check_mode, task.diff
    context.no_log, context.private_key_file = task.no_log, options.get("private_key_file")
    if context.become:
        task.become, task.become_user = True, options["become_user"]
    return Connection(context, {**options, "host": options["remote_addr"]})


def settings(request: dict[str, Any], loader: Any) -> dict[str, Any]:
    """How to find a host's Python, and the arguments that this series of Ansible adds to every module's."""

    class Nothing(ActionBase):  # type: ignore[misc]
        def run(self) -> None:
            pass

    task = make_task({"keywords": {"check_mode": False}, "collections": [], "role": None})
    options = dict.fromkeys(["remote_addr", "remote_user", "port", "become_user", "become_method"])
    options.update(connection="ssh", executable="/bin/sh", remote_tmp="~/.ansible/tmp")
    connection = make_connection(options, task)
    added: dict[str, Any] = {}
    Nothing(task, connection, connection._play_context, loader, Templar(loader=loader), plugins)._update_module_args(
        "", added, {}
    )
    return {**modules.discovery(), "added_arguments": added}


def act(request: dict[str, Any], loader: Any) -> dict[str, Any]:
    task = make_task(request)
    connection = make_connection(request["connection"], task)
    delegate = task.delegate_to
    variables = Variables(provided={"ansible_delegated_vars": {delegate: Variables(delegate)}} if delegate else {})
    changes = Changes(variables)
    ActionBase._execute_module = execute_module
    ActionBase.add_host, ActionBase.add_group = changes.add_host, changes.add_group
    action = plugins.action_loader.get(
        request["name"],
        task=task,
        connection=connection,
        play_context=connection._play_context,
        loader=loader,
        templar=Templar(loader=loader, variables=variables),
        shared_loader_obj=plugins,
        collection_list=task.collections,
    )
    line.tell("running", file=request["file"])
    if "_raw_params" in task.args and not getattr(action, "supports_raw_params", True):
        raise AnsibleError(f"it takes name=value arguments, and '{task.args['_raw_params']}' is not one")
    context = task_context(task, request["host"])
    with context or contextlib.nullcontext():
        try:
            result = action.run(task_vars=variables)
        except (AnsibleActionFail, AnsibleActionSkip) as ending:
            result = result_of(ending)
        finally:
            with contextlib.suppress(AnsibleError):
                action.cleanup()
            loader.cleanup_all_tmp_files()
    if not isinstance(result, dict):
        raise TypeError(f"it returned a {type(result).__name__}, and not a dictionary")
    result.pop("exception", None)
    no_log = bool(task.no_log or result.get("_ansible_no_log"))
    return {"result": result, "no_log": no_log, **changes.all(context, result)}


def result_of(ending: Any) -> dict[str, Any]:
    given = getattr(ending, "_result", None) if series.HAS_TAGS else ending.result
    flag = "skipped" if isinstance(ending, AnsibleActionSkip) else "failed"
    return {**(given or {}), flag: True, "msg": ending.message}


def task_context(task: Any, host: str) -> Any:
    """Since 2.21 an action notes the variables that it sets there, and not in its result."""
    if series.SERIES < (2, 21):
        return None
    from ansible._internal._task import PendingChanges, TaskContext

    context = TaskContext.create(task, {}, host)
    context.pending_changes = PendingChanges()
    return context


class Changes:
    """What an action asks of the inventory and of its host's variables."""

    def __init__(self, variables: Variables) -> None:
        self.variables = variables
        self.hosts: list[dict[str, Any]] = []
        self.groups: list[dict[str, Any]] = []

    def add_host(self, host_name: str, *, host_vars: Any = None, parent_group_names: Any = None) -> bool:
        self.hosts.append({"host_name": host_name, "groups": parent_group_names, "host_vars": host_vars})
        return not line.ask("has_host", name=host_name)

    def add_group(self, group_name: str, *, parent_group_names: Any = None) -> bool:
        self.groups.append({"name": group_name, "parents": parent_group_names})
        return group_name not in self.variables["group_names"]

    def all(self, context: Any, result: dict[str, Any]) -> dict[str, Any]:
        if "add_host" in result and not self.hosts:
            self.hosts.append(result["add_host"])
        if "add_group" in result and not self.groups:
            self.add_group(result["add_group"], parent_group_names=result.get("parent_groups"))
        layers = context.pending_changes.register_host_variables if context else {}
        variables = {layer.name: variables for layer, variables in layers.items()}
        return {"hosts": self.hosts, "groups": self.groups, "variables": variables}
