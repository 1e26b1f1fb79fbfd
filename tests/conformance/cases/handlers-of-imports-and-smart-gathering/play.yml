- name: A member through a child is no change, and setup is no gathering
  hosts: all
  gather_facts: false
  tasks:
    - group_by: {key: top}
    - setup: {gather_subset: ['!all', '!min']}
- {name: So this gathers, hosts: all, gather_subset: ['!all', '!min']}
- {name: And this does not, hosts: all, gather_subset: ['!all', '!min']}
- {name: The handler of a skipped import wins, hosts: all, roles: [checker, user]}
- name: Also over the play's own
  hosts: all
  roles: [checker, user]
  handlers: [{name: H, debug: {msg: own}, changed_when: true}]
