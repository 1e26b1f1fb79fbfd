action_groups:
  all_tools: [user]
plugin_routing:
  modules:
    old_user: {redirect: acme.tools.user}
    write: {redirect: ansible.builtin.lineinfile}
    gone: {tombstone: {removal_version: 1.0.0, warning_text: use user}}
  filter:
    old_twice: {redirect: acme.tools.twice}
