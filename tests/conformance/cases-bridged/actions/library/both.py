#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

module = AnsibleModule({"path": {}}, supports_check_mode=True)
module.exit_json(name=module.params["path"].rpartition("/")[2])
