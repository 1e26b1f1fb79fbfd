from ansible.inventory.host import Host
from ansible.plugins.vars import BaseVarsPlugin


class VarsModule(BaseVarsPlugin):
    def get_vars(self, loader, path, entities):
        found = {}
        for entity in entities:
            kind = "host" if isinstance(entity, Host) else "group"
            found.update({f"{kind}_{entity.name}": True, "strongest": entity.name, "also_in_a_file": "plugin"})
        return {**found, "inert": "{{ 6 * 7 }}"}
