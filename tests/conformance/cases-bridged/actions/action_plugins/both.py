from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase


class ActionModule(ActionBase):
    """Runs a command, a module of Ansible's, and the module of its own name."""

    def run(self, tmp=None, task_vars=None):
        super().run(tmp, task_vars)
        path = self._task.args.get("path")
        if not path:
            raise AnsibleActionFail("it needs a path")
        line = self._templar.template(task_vars["greeting"])
        edited = self._execute_module("lineinfile", {"path": path, "line": line, "create": True}, task_vars=task_vars)
        found = self._execute_module("ansible.builtin.stat", {"path": path}, task_vars=task_vars)
        own = self._execute_module(task_vars=task_vars)
        shouted = self._low_level_execute_command("tr a-z A-Z; exit 3", in_data=b"quiet")
        self._task.environment = [{"SET_BY": "the action"}]
        told = self._execute_module("command", {"argv": ["printenv", "SET_BY"]}, task_vars=task_vars)
        return {
            "changed": edited["changed"],
            "told": [told.get("stdout"), self._task.get_play().name],
            "seen": [found["stat"]["exists"], own["name"], shouted["rc"], shouted["stdout"], self._task.check_mode],
        }
