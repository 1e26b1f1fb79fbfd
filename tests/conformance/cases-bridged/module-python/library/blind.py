#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

module = AnsibleModule({"path": {}, "crash": {"type": "bool"}})
if module.params["crash"]:
    raise ValueError("crashed")
# It is never closed.
unflushed = open(module.params["path"], "w")
unflushed.write("ran")
module.exit_json(changed=True)
