"""What differs between Ansible's series. Since 2.19 text is a template only if it is marked so, and before that unless
it is marked otherwise."""

from __future__ import annotations

import importlib
import re
from collections import ChainMap
from typing import Any

from ansible import release

VERSION: str = release.__version__
SERIES = tuple(int(number) for number in re.findall(r"\d+", VERSION)[:2])
if SERIES < (2, 15):
    raise SystemExit(f"it has ansible-core {VERSION}, and the bridge needs 2.15 or later")
HAS_TAGS = SERIES >= (2, 19)

if HAS_TAGS:
    # It must come before the rest of Ansible.
    importlib.import_module("ansible._internal")

from ansible import template  # noqa: E402
from ansible.parsing import vault  # noqa: E402
from jinja2 import Undefined  # noqa: E402


def authored(text: str) -> Any:
    return template.trust_as_template(text) if HAS_TAGS else text


def inert(text: str) -> Any:
    if HAS_TAGS or "{" not in text:
        return text
    from ansible.utils.unsafe_proxy import wrap_var

    return wrap_var(text)


def is_authored(text: str) -> bool:
    """Before 2.19 only what was read from a file counts, and not whatever a plugin forgot to mark."""
    if HAS_TAGS:
        return bool(template.is_trusted_as_template(text))
    return hasattr(text, "ansible_pos") and not hasattr(text, "__UNSAFE__")


def encrypted(ciphertext: str) -> Any:
    if HAS_TAGS:
        return vault.EncryptedString(ciphertext=ciphertext)
    from ansible.parsing.yaml.objects import AnsibleVaultEncryptedUnicode

    value = AnsibleVaultEncryptedUnicode(ciphertext)
    value.vault = vault.VaultLib()
    return value


def is_encrypted(value: object) -> bool:
    return type(value).__name__ in ("EncryptedString", "AnsibleVaultEncryptedUnicode")


def is_omit(value: object) -> bool:
    return type(value).__name__ == "_OmitType"


def evaluate(expression: str, operands: dict[str, Any], variables: Any, loader: Any, convert: Any) -> Any:
    """What `convert` makes of an expression's value, which may still be lazy, or of a type that no variable has."""
    kept = []

    def keep(value: Any) -> str:
        # This raises its error.
        kept.append(str(value) if isinstance(value, Undefined) else convert(value))
        return ""

    names, call = {**operands, "_hostwright_keep": keep}, f"_hostwright_keep({expression})"
    if HAS_TAGS:
        template.Templar(loader=loader, variables=variables).evaluate_expression(authored(call), local_variables=names)
    else:
        template.Templar(loader=loader, variables=ChainMap(names, variables)).template("{{ " + call + " }}")
    return kept[0]
