from ansible import template
from ansible.plugins.vars import BaseVarsPlugin


class VarsModule(BaseVarsPlugin):
    REQUIRES_ENABLED = True

    def get_vars(self, loader, path, entities):
        # Before 2.19 all that a loader reads is trusted.
        trust = {"trusted_as_template": True} if hasattr(template, "trust_as_template") else {}
        return loader.load_from_file(f"{path}/enabled.yml", **trust)
