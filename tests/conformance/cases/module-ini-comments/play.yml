- hosts: all
  gather_facts: false
  tasks:
    - copy:
        dest: "{{ out }}/{{ item.name }}"
        content: "[s]\n; port\n# port = 1\n;port\n# port is the port\nother = 1\n{{ item.more | default('') }}"
      loop: &edits
        - {name: set, value: "2"}
        - {name: active, value: "2", more: "port = 3\n"}
        - {name: added, value: "2", exclusive: false}
        - {name: bare, allow_no_value: true}
        - {name: empty, value: ""}
        - {name: kept, value: "2", allow_no_value: true, more: "port = 2\n"}
        - {name: absent, state: absent, more: "port\n"}
    - community.general.ini_file:
        path: "{{ out }}/{{ item.name }}"
        section: s
        option: port
        value: "{{ item.value | default(omit) }}"
        state: "{{ item.state | default(omit) }}"
        exclusive: "{{ item.exclusive | default(omit) }}"
        allow_no_value: "{{ item.allow_no_value | default(omit) }}"
      loop: *edits
