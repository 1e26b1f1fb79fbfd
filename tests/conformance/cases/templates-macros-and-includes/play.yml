- hosts: all
  gather_facts: false
  vars: {who: "{{ inventory_hostname }}", tree: [{n: a, c: [{n: b, c: []}]}]}
  roles: [r]
