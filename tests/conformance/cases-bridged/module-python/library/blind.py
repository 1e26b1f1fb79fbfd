#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

module = AnsibleModule({"path": {}, "crash": {"type": "bool"}})
if module.params["crash"]:
    raise ValueError("crashed")
unflushed = open(module.params["path"], "w")  # noqa: SIM115  (it must never be closed)
unflushed.write("ran")
module.exit_json(changed=True)
