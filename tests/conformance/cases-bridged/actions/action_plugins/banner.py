from ansible.plugins.action.template import ActionModule as Template


class ActionModule(Template):
    """Ansible's own action, which renders, sends a file and runs modules."""

    def run(self, tmp=None, task_vars=None):
        self._task.args.setdefault("src", "banner.j2")
        return super().run(tmp, {**task_vars, "extra": "added"})
