"""The controller's helper: a program of its own, which calls the user's copy of Ansible.

It imports Ansible once, and runs no plugin itself. For each socket that arrives on its standard input it forks a
worker, which answers requests there. So a plugin that hangs or dies takes only its own worker with it.
"""

from __future__ import annotations

import contextlib
import gc
import os
import signal
import socket
import sys
import traceback
from collections.abc import Iterator
from typing import Any, NoReturn

import hostwright_actions as actions
import hostwright_inventory as inventory
import hostwright_modules as modules
import hostwright_project as project
import hostwright_templates as templates
import hostwright_variables
from ansible.errors import AnsibleConnectionFailure, AnsibleError, AnsibleUndefinedVariable
from hostwright_wire import line
from jinja2 import UndefinedError

VERBS = {
    "about": modules.about,
    "act": actions.act,
    "call": templates.call,
    "document": modules.document,
    "find": templates.find,
    "pack": modules.pack,
    "parse": inventory.parse,
    "resolve": modules.resolve,
    "settings": actions.settings,
    "variables": inventory.variables,
}
# The exit status of a fork that was told to end, and that no plugin has ended.
JOB_ENDED = 77


def main() -> None:
    control = socket.socket(fileno=os.dup(0))
    project.prepare()
    hostwright_variables.admit_to_templates()
    hostwright_variables.keep_facts_from_options()
    # From here on, what a plugin prints reaches nobody.
    nothing = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nothing, stream)
    gc.freeze()
    control.sendall(b"\n")

    workers: set[int] = set()
    with contextlib.suppress(ConnectionError):
        while files := socket.recv_fds(control, 1, 1)[1]:
            workers = {worker for worker in workers if os.waitpid(worker, os.WNOHANG)[0] == 0}
            worker = os.fork()
            if worker == 0:
                control.close()
                work(files[0])
            workers.add(worker)
            os.close(files[0])
    # The controller has ended. Ansible removes its temporary files as this process exits.
    for worker in workers:
        os.kill(worker, signal.SIGKILL)


def work(file: int) -> NoReturn:
    try:
        os.setsid()
        os.set_inheritable(file, False)
        line.open(file)
        line.tell("started", process=os.getpid())
        while request := line.receive():
            if request["verb"] == "call":
                serve_job(request)
            else:
                answer(request)
    finally:
        os._exit(0)


def serve_job(request: dict[str, Any]) -> None:
    """One task on one host calls its plugins in a fork, so that what they leave behind reaches no other."""
    # Only its imports are kept. The call itself reports what goes wrong.
    with contextlib.suppress(Exception):
        templates.warm_up(request, project.enter(request))
    fork = os.fork()
    if fork == 0:
        while request and request["verb"] != "end_job":
            answer(request)
            request = line.receive()
        os._exit(JOB_ENDED if request else 0)
    if os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1]) != JOB_ENDED:
        os._exit(0)
    line.tell("answer")


def answer(request: dict[str, Any]) -> None:
    try:
        with telling_of_secrets():
            value = VERBS[request["verb"]](request, project.enter(request))
        line.tell("answer", value=value)
    except BaseException as error:
        line.tell("failure", **describe(error))


@contextlib.contextmanager
def telling_of_secrets() -> Iterator[None]:
    """Since 2.22 a plugin can declare a text to be secret."""
    secrets = sys.modules.get("ansible.module_utils._internal._secrets")
    if secrets is None:
        yield
        return
    tracker = secrets._secret_masker.track_new_secrets()
    try:
        yield
    finally:
        tracker.unregister()
        if found := tracker.flush():
            line.tell("secrets", texts=sorted(found))


def causes(error: BaseException) -> list[BaseException]:
    """The error, and what led to it."""
    chain = [error]
    while (cause := chain[-1].__cause__ or getattr(chain[-1], "orig_exc", None) or chain[-1].__context__) is not None:
        if cause in chain:
            break
        chain.append(cause)
    return chain


def describe(error: BaseException) -> dict[str, Any]:
    chain = causes(error)
    # Ansible wraps a plugin's error in its own, which add nothing that the controller does not say.
    own = next((cause for cause in chain if place_of(cause)), error)
    if isinstance(own, AnsibleError):
        message = str(own.message)
    else:
        message = traceback.format_exception_only(type(own), own)[-1].strip()
    missing = next((cause.name for cause in chain if isinstance(cause, ModuleNotFoundError)), None)
    return {
        "message": message,
        "place": place_of(own),
        "missing_library": missing and missing.partition(".")[0],
        "is_bug": not isinstance(own, AnsibleError),
        "is_undefined": any(isinstance(cause, (AnsibleUndefinedVariable, UndefinedError)) for cause in chain),
        "is_unreachable": isinstance(error, AnsibleConnectionFailure),
    }


def place_of(error: BaseException) -> str | None:
    """The last line of a plugin's own code that the error passed."""
    if isinstance(error, SyntaxError) and error.filename:
        return f"{error.filename}:{error.lineno}"
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        is_library = "/lib/python" in frame.filename and "/ansible_collections/" not in frame.filename
        if not is_library and not frame.filename.startswith("<"):
            return f"{frame.filename}:{frame.lineno}"
    return None
