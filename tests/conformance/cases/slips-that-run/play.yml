- hosts: all
  gather_facts: false
  vars:
    config: {z: 0, b: {w: 0}}
  tasks:
    - name: Any white space is a blank inside a tag, and stays as it is outside
      template: {src: blanks.j2, dest: "{{ out }}/blanks", mode: "0644"}
      when: "1\u00a0<\u20032"
    - raw: echo hello creates=/ removes=/nonexistent chdir=/usr
      args: {unheard_of: 1}
      register: said
    - fetch: {src: "{{ out }}/blanks", dest: "{{ out }}/fetched", flat: true, mode: "0600"}
    - meta: noop
      args: {unheard_of: 1}
    - stat: {path: /, get_md5: "{{ wanted | default(omit) }}"}
    - include_vars: {dir: parts, hash_behaviour: merge}
    - copy:
        content: "{{ [said.stdout | trim, config, only] | to_json(sort_keys=true) }}"
        dest: "{{ out }}/values"
        mode: "0644"
