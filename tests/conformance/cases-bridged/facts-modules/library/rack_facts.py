#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

AnsibleModule({}, supports_check_mode=True).exit_json(ansible_facts={"rack": 7})
