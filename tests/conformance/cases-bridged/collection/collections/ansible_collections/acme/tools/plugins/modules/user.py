#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.greeting import greet

module = AnsibleModule({"name": {"required": True}, "greeting": {"default": "hello"}})
module.exit_json(said=greet(module.params["name"], module.params["greeting"]), called=module._name, most=float("inf"))
