#!/usr/bin/python
import os
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.notes import decorated, seen

DOCUMENTATION = """
module: note
short_description: Keeps a note in a file
options:
  path: {description: The file, type: path, required: true}
  text: {description: The note, type: str, default: empty, aliases: [words]}
"""


def main():
    spec = {"path": {"type": "path", "required": True}, "text": {"default": "empty", "aliases": ["words"]}}
    module = AnsibleModule(spec, supports_check_mode=True)
    path, wanted = module.params["path"], decorated(module.params["text"])
    if wanted == "<fail>":
        module.fail_json(msg="asked to fail", code=7)
    before = Path(path).read_text() if os.path.exists(path) else ""
    if before != wanted and not module.check_mode:
        Path(path).write_text(wanted)
    seen.append(path)
    result = {"calls": len(seen), "colour": os.environ.get("COLOUR", "none"), "stdout": "a\nb", "echo": "{{ 6 * 7 }}"}
    os.environ["COLOUR"] = "left behind"
    if module._diff:
        result["diff"] = {"before": before, "after": wanted}
    module.exit_json(changed=before != wanted, ansible_facts={"last_note": wanted}, **result)


main()
