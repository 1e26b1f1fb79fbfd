- hosts: all
  gather_facts: false
  tasks:
    - ping:
      register: short
    - ansible.legacy.ping:
      register: legacy
    - ansible.builtin.ping:
      register: builtin
    - name: An argument that only Ansible's module takes
      get_url: {url: "file://{{ playbook_dir }}/roles/late/tasks/main.yml", dest: "{{ out }}/got", ciphers: [HIGH], mode: "0644"}
    - copy:
        dest: "{{ out }}/report"
        content: |
          {{ short.ping }} {{ legacy.ping }} {{ builtin.ping }}
          {{ lookup('env', 'TZ') }} {{ lookup('ansible.builtin.env', 'TZ') }}
          {{ 'a' | hash('sha3_224') }}
- hosts: all
  gather_facts: false
  roles: [late]
