"""Keeps Ansible's `basic` imported, and forks for each task. It must run on Python 3.7.

Standard input is a socket. A task arrives there as its payload's SHA-256, with five open files: a line for answers, the
payload (a zip archive), the request, and the two outputs. Only the fork reads the request, so no later task can find
its secrets. The line gets 0 before the fork, and then the exit status. If the agent closes it, the task is killed.
"""

from __future__ import annotations

import sys

# The working folder may be anyone's.
sys.path[:] = [folder for folder in sys.path if folder not in ("", ".")]

import array
import contextlib
import gc
import importlib
import importlib.machinery
import io
import os
import runpy
import select
import signal
import site
import socket
import struct
import traceback
import types
import zipfile
import zipimport
from typing import Any

# Every task has its payload under this number, so that compiled code is good for all.
ARCHIVE_NUMBER = 200
ARCHIVE = f"/proc/self/fd/{ARCHIVE_NUMBER}"
BASIC = "ansible.module_utils.basic"

compiled: dict[tuple[str, bytes], types.CodeType] = {}


class Payload:
    """Imports from one archive."""

    def __init__(self, file: int) -> None:
        with zipfile.ZipFile(io.BytesIO(read_all(file))) as archive:
            self.files = {name: archive.read(name) for name in archive.namelist()}
        # The module that runs as `__main__`.
        self.main = ""

    def compile_all(self) -> None:
        for path in self.files:
            if path.endswith(".py"):
                # The task that imports a broken file meets the error again.
                with contextlib.suppress(Exception):
                    self.code_at(path)

    def code_at(self, path: str) -> types.CodeType:
        key = (path, self.files[path])
        if key not in compiled:
            compiled[key] = compile(key[1], f"{ARCHIVE}/{path}", "exec", dont_inherit=True)
        return compiled[key]

    def path_of(self, name: str) -> str:
        """Empty if the archive lacks it."""
        stem = name.replace(".", "/")
        return next((path for path in (f"{stem}/__init__.py", f"{stem}.py") if path in self.files), "")

    def find_spec(self, name: str, folders: object = None, target: object = None) -> Any:
        path = self.path_of(name)
        if not path:
            return None
        loader: Any = self
        spec = importlib.machinery.ModuleSpec(name, loader, origin=f"{ARCHIVE}/{path}")
        spec.has_location = True
        if path.endswith("/__init__.py"):
            spec.submodule_search_locations = [f"{ARCHIVE}/{os.path.dirname(path)}"]
        return spec

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, module: types.ModuleType) -> None:
        exec(self.get_code(module.__name__), module.__dict__)

    def get_code(self, name: str) -> types.CodeType:
        return self.code_at(self.path_of(name))

    def get_source(self, name: str) -> str:
        return self.files.get(self.path_of(self.main if name == "__main__" else name), b"").decode(errors="replace")

    def get_data(self, path: str) -> bytes:
        return zipimport.zipimporter(ARCHIVE).get_data(path)

    def get_resource_reader(self, name: str) -> Any:
        parent = os.path.join(ARCHIVE, *name.split(".")[:-1])
        return zipimport.zipimporter(parent).get_resource_reader(name)


def read_all(file: int) -> bytes:
    return os.pread(file, os.fstat(file).st_size, 0)


def installation() -> list[object]:
    """Changes when Python is upgraded or a library is installed, which a running interpreter could miss."""
    paths = [sys.executable, *sys.path, site.USER_SITE or ""]
    paths += site.getsitepackages() if hasattr(site, "getsitepackages") else []
    return [os.path.exists(path) and (os.stat(path).st_ino, os.stat(path).st_mtime_ns) for path in paths]


def forget_ansible() -> None:
    for name in [name for name in sys.modules if name.partition(".")[0] == "ansible"]:
        del sys.modules[name]


def preload(payload: Payload) -> dict[str, bytes]:
    """Imports what all modules need. Returns the files that it came from."""
    sys.meta_path.insert(0, payload)
    try:
        importlib.import_module(BASIC)
    except BaseException:
        # Such as a Python that is too old. The task will say so.
        forget_ansible()
    sys.meta_path.remove(payload)
    paths = (payload.path_of(name) for name in sys.modules)
    return {path: payload.files[path] for path in paths if path}


def tell(line: int, number: int) -> bool:
    try:
        os.write(line, struct.pack("!i", number))
    except OSError:
        return False
    return True


class Server:
    def __init__(self) -> None:
        self.control: socket.socket | None = socket.socket(fileno=os.dup(0))
        nothing = os.open(os.devnull, os.O_RDONLY)
        os.dup2(nothing, 0)
        os.close(nothing)
        self.woken, self.waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.signal(signal.SIGCHLD, lambda number, frame: None)
        signal.set_wakeup_fd(self.waker)
        self.installation = installation()
        self.payloads: dict[bytes, Payload] = {}
        self.preloaded: dict[str, bytes] = {}
        # The process of each line.
        self.running: dict[int, int] = {}

    def serve(self) -> tuple[Payload, list[int]]:
        """Returns only in a fork, with its task."""
        while self.control or self.running:
            watch = select.poll()
            for file in [self.woken, *self.running, *([self.control.fileno()] if self.control else [])]:
                watch.register(file, select.POLLIN)
            file = watch.poll()[0][0]
            if file == self.woken:
                self.reap()
            elif file in self.running:
                self.kill(file)
            else:
                task = self.accept()
                if task:
                    return task
        os._exit(0)

    def reap(self) -> None:
        os.read(self.woken, 4096)
        with contextlib.suppress(ChildProcessError):
            for ended, status in iter(lambda: os.waitpid(-1, os.WNOHANG), (0, 0)):
                for line in [line for line, process in self.running.items() if process == ended]:
                    tell(line, -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status))
                    del self.running[line]
                    os.close(line)

    def kill(self, line: int) -> None:
        process = self.running.pop(line)
        os.close(line)
        # It may not have its own group yet.
        for kill in (os.kill, os.killpg):
            with contextlib.suppress(OSError):
                kill(process, signal.SIGKILL)

    def accept(self) -> tuple[Payload, list[int]] | None:
        assert self.control
        digest, attached, _, _ = self.control.recvmsg(32, socket.CMSG_SPACE(5 * 4), socket.MSG_CMSG_CLOEXEC)
        files = list(array.array("i", attached[0][2])) if attached else []
        if not files or installation() != self.installation:
            self.control.close()
            self.control = None
        else:
            payload, line = self.payload(digest, files[1]), files[0]
            gc.freeze()
            if tell(line, 0):
                process = os.fork()
                if process == 0:
                    self.leave([line])
                    return payload, files[1:]
                self.running[files.pop(0)] = process
        for file in files:
            os.close(file)
        return None

    def payload(self, digest: bytes, file: int) -> Payload:
        if digest not in self.payloads:
            self.payloads[digest] = Payload(file)
            self.payloads[digest].compile_all()
            self.preloaded = self.preloaded or preload(self.payloads[digest])
        return self.payloads[digest]

    def leave(self, files: list[int]) -> None:
        """In a fork: becomes an ordinary process."""
        assert self.control
        os.setsid()
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        self.control.close()
        for file in [self.woken, self.waker, *self.running, *files]:
            os.close(file)


def run_task(payload: Payload, preloaded: dict[str, bytes], files: list[int]) -> None:
    archive, request, stdout, stderr = files
    name, profile, arguments, *variables = read_all(request).split(b"\0")
    os.dup2(stdout, 1)
    os.dup2(stderr, 2)
    # First, since one of these may have the archive's number.
    for file in (request, stdout, stderr):
        os.close(file)
    os.dup2(archive, ARCHIVE_NUMBER, inheritable=False)
    for variable in variables:
        key, _, value = variable.partition(b"=")
        os.environb[key] = value

    if any(payload.files.get(path, source) != source for path, source in preloaded.items()):
        forget_ansible()
    payload.main = name.decode()
    importlib.invalidate_caches()
    sys.meta_path.insert(0, payload)
    sys.path.insert(0, ARCHIVE)
    basic: Any = importlib.import_module(BASIC)
    basic._ANSIBLE_ARGS, basic._ANSIBLE_PROFILE = arguments, profile.decode()
    # With these two, a module can start itself again under another interpreter.
    about = {"_module_fqn": payload.main, "_modlib_path": f"/proc/{os.getpid()}/fd/{ARCHIVE_NUMBER}"}
    try:
        runpy.run_module(payload.main, init_globals=about, run_name="__main__", alter_sys=True)
    except Exception:
        sys.exit(without_secrets(traceback.format_exc()))


def without_secrets(text: str) -> str:
    """A module that crashes never tells the controller of its `no_log` values."""
    secrets = sys.modules.get("ansible.module_utils.secrets")
    return str(secrets.mask_secrets(text)) if secrets else text


def main() -> None:
    server = Server()
    payload, files = server.serve()
    run_task(payload, server.preloaded, files)


main()
