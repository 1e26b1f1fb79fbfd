from ansible.plugins.action import ActionBase


class ActionModule(ActionBase):
    """Needs no host."""

    supports_raw_params = True

    def run(self, tmp=None, task_vars=None):
        return {"ansible_facts": {"chosen": self._task.args["_raw_params"]}, "inert": "{{ 6 * 7 }}"}
