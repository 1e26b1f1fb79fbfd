"""Has Ansible see the project: its folders and its vaults. What Ansible would print goes to the controller."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import hostwright_series as series
from ansible.parsing import vault
from ansible.parsing.dataloader import DataLoader
from ansible.plugins import loader as plugins
from ansible.utils.collection_loader import AnsibleCollectionConfig
from ansible.utils.display import Display
from hostwright_wire import line

# The controller has the passwords. Ansible only checks that there is one.
SOME_PASSWORD = [("default", vault.VaultSecret(b"held by the controller"))]

known_folders: set[str] = set()
# The files that Ansible could not import, and passed over.
broken_files: dict[str, Exception] = {}


def prepare() -> None:
    """Once, before the first fork."""
    plugins.init_plugin_loader()
    Display.display = show
    vault.VaultLib.decrypt_and_get_vault_id = decrypt
    if series.HAS_TAGS:
        vault.VaultSecretsContext.initialize(vault.VaultSecretsContext(SOME_PASSWORD))
    watch_imports()


def enter(request: dict[str, Any]) -> Any:
    """Before each request. Returns its loader of files."""
    Display().verbosity = request["verbosity"]
    new = [folder for folder in request["plugin_folders"] + request["playbook_folders"] if folder not in known_folders]
    known_folders.update(new)
    for folder in new:
        plugins.add_all_plugin_dirs(folder)
    if any(folder in request["playbook_folders"] for folder in new):
        AnsibleCollectionConfig.playbook_paths = request["playbook_folders"]
    loader = DataLoader()
    loader.set_vault_secrets(SOME_PASSWORD)
    if request.get("folder"):
        loader.set_basedir(request["folder"])
    return loader


def show(self: Any, msg: str, *positional: Any, **options: Any) -> None:
    text = str(msg).strip()
    if options.get("log_only") or text.startswith("[WARNING]: Deprecation warnings can"):
        return
    if text.startswith("[DEPRECATION WARNING]") and not self.verbosity:
        return
    if re.match(r"\[(DEPRECATION )?WARNING\]:", text):
        line.tell("warning", text=" ".join(text.partition(":")[2].split("\n\n")[0].split()))
    else:
        line.tell("notice", text=text)


@contextlib.contextmanager
def without_warnings() -> Iterator[None]:
    """For what is no fault of a playbook, such as a repeated key in a module's documentation."""
    Display.display = lambda *positional, **options: None
    try:
        yield
    finally:
        Display.display = show


def decrypt(self: Any, vaulttext: Any, *positional: Any, **options: Any) -> tuple[bytes, None, None]:
    ciphertext = bytes(vaulttext) if isinstance(vaulttext, bytes) else str(vaulttext).encode()
    return line.ask("decrypt", vault=ciphertext), None, None


def watch_imports() -> None:
    """The controller must know whose code is running, in case that hangs or kills this process."""
    load = plugins.PluginLoader._load_module_source

    def watched(self: Any, *positional: Any, **named: Any) -> Any:
        path = str(named["path"] if "path" in named else positional[1])
        if self.subdir != "doc_fragments" and "/ansible/plugins/" not in path.replace("/.ansible/", "/"):
            line.tell("running", file=path)
        try:
            return load(self, *positional, **named)
        except Exception as error:
            broken_files[path] = error
            raise

    plugins.PluginLoader._load_module_source = watched
