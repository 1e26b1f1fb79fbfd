#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

module = AnsibleModule({"data": {"type": "raw"}}, supports_check_mode=True)
module.exit_json(data=module.params["data"])
