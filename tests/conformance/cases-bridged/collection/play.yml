- hosts: all
  gather_facts: false
  roles: [acme.tools.greeter]
  tasks:
    - acme.tools.user: {name: full}
      register: full
    - acme.tools.old_user: {name: redirected}
      register: redirected
      module_defaults:
        group/acme.tools.all_tools: {greeting: hi}
    - user: {name: listed}
      collections: [acme.tools]
      register: listed
      module_defaults:
        acme.tools.old_user: {greeting: welcome}
    - acme.tools.write:
        path: "{{ out }}/report"
        create: true
        line: >-
          {{ [in_role, full, redirected, listed] | map(attribute='said') }}
          {{ [full, redirected, listed] | map(attribute='called') }} {{ full.most }}
          {{ 'a' | acme.tools.twice }} {{ 'b' | acme.tools.old_twice }} {{ lookup('acme.tools.loud', 'c', 'd') }}
