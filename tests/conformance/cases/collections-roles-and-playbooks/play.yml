- hosts: all
  gather_facts: false
  collections: [acme.tools]
  roles: [acme.tools.web, db]
  tasks:
    - include_role: {name: db}
    - shell: echo "notify" {{ log }}
      notify: "acme.tools.web : restart"
    - meta: flush_handlers
    - shell: echo "notify" {{ log }}
      notify: "web : restart"
- hosts: all
  gather_facts: false
  tasks:
    - import_role: {name: db}
      collections: [acme.tools]
- import_playbook: acme.tools.site
