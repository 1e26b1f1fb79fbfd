- block:
    - meta: end_role
      when: inventory_hostname == 'n1'
    - debug: msg={{ lookup('pipe', 'echo in role' ~ log) }}
  always:
    - debug: msg={{ lookup('pipe', 'echo role always' ~ log) }}
