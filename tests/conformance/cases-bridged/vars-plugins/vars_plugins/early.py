from ansible.inventory.host import Host
from ansible.plugins.vars import BaseVarsPlugin


class VarsModule(BaseVarsPlugin):
    REQUIRES_ENABLED = True

    def get_vars(self, loader, path, entities):
        (entity,) = entities
        relatives = entity.get_groups() if isinstance(entity, Host) else entity.get_hosts()
        return {f"of_{entity.name}": sorted(other.name for other in relatives), "also_in_a_file": "early"}
