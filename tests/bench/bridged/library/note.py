#!/usr/bin/python
"""Keeps a text in a file."""

from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

module = AnsibleModule({"path": {"type": "path", "required": True}, "text": {"required": True}})
path, text = Path(module.params["path"]), module.params["text"]
is_right = path.exists() and path.read_text() == text
if not is_right:
    path.write_text(text)
module.exit_json(changed=not is_right)
