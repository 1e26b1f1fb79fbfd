//! Values, YAML with positions, Jinja as Ansible has it, and vault.
