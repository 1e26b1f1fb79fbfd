from ansible.plugins.inventory import BaseInventoryPlugin, Constructable

DOCUMENTATION = """
name: racks
short_description: Numbers hosts
extends_documentation_fragment: [constructed]
options:
  plugin: {description: Its name, required: true}
  count: {description: How many hosts, type: int, default: 1}
"""


class InventoryModule(BaseInventoryPlugin, Constructable):
    NAME = "racks"

    def verify_file(self, path):
        return path.endswith("racks.yml")

    def parse(self, inventory, loader, path, cache=True):
        super().parse(inventory, loader, path)
        self._read_config_data(path)
        known = sorted(inventory.hosts)
        inventory.remove_host(inventory.get_host("retired"))
        inventory.groups["nodes"].remove_host(inventory.get_host("moved"))
        inventory.add_group("racked")
        inventory.add_child("nodes", "racked")
        inventory.set_variable("racked", "known_before", known)
        for number in range(self.get_option("count")):
            host = inventory.add_host(f"r{number}", "racked")
            variables = {"slot": number, "inert": "{{ 6 * 7 }}"}
            for name, value in variables.items():
                inventory.set_variable(host, name, value)
            self._set_composite_vars(self.get_option("compose"), variables, host)
            self._add_host_to_keyed_groups(self.get_option("keyed_groups"), variables, host)
