- block:
    - fail: {msg: inner}
      when: inventory_hostname == 'n1'
  always:
    - debug: msg={{ lookup('pipe', 'echo inner always' ~ log) }}
- debug: msg={{ lookup('pipe', 'echo inner end' ~ log) }}
