from ansible.errors import AnsibleError
from ansible.plugins.lookup import LookupBase

DOCUMENTATION = """
name: reader
short_description: Reads variables
options:
  suffix:
    description: What follows each value
    default: ""
    vars: [{name: reader_suffix}]
"""


class LookupModule(LookupBase):
    def run(self, terms, variables=None, **options):
        self.set_options(var_options=variables, direct=options)
        return [f"{self.read(term, variables)}{self.get_option('suffix')}" for term in terms]

    def read(self, term, variables):
        kind, _, name = term.partition(":")
        if kind == "variable":
            return self._templar.template(variables.get(name, "missing"))
        if kind == "host":
            return variables["hostvars"][name]["own"]
        if kind == "starting":
            return sorted(key for key in variables if key.startswith(name))
        if kind == "file":
            return self._loader.load_from_file(self.find_file_in_search_path(variables, "files", name))["key"]
        raise AnsibleError(f"no such kind: {kind}")
