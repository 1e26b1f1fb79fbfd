- hosts: all
  gather_facts: false
  serial: [1, "40%"]
  order: reverse_sorted
  tasks:
    - shell: echo {{ inventory_hostname }} {{ ansible_play_batch | join(',') }} {{ ansible_play_hosts | join(',') }} {{ ansible_play_hosts_all | join(',') }} >> {{ out }}/order
      throttle: 1
- hosts: n3,n1,n2
  gather_facts: false
  vars: {size: 2}
  serial: "{{ size }}"
  tasks:
    - shell: echo "{{ ansible_play_batch | join(',') }}" {{ log }}
      notify: h
    - fail: {msg: one}
      when: inventory_hostname == 'n1'
    - meta: end_batch
      when: inventory_hostname == 'n3'
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ ['after', ansible_play_hosts | join(',')] | join(' ') | quote ~ log) }}
  handlers:
    - name: h
      debug: msg={{ lookup('pipe', 'echo handler' ~ log) }}
- hosts: all
  gather_facts: false
  serial: 2
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ [ansible_play_batch | join(','), 'of', ansible_play_hosts_all | join(',')] | join(' ') | quote ~ log) }}
