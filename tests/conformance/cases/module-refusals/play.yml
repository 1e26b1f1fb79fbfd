- hosts: all
  gather_facts: false
  tasks:
    - shell: cd {{ out }}; echo a > f; mkdir d
    - ignore_errors: true
      block:
        - {register: r_copy_empty_dest, copy: {content: a, dest: ""}}
        - {register: r_copy_preserve_content, copy: {content: a, dest: "{{ out }}/c1", mode: preserve}}
        - {register: r_copy_bad_validate, copy: {content: b, dest: "{{ out }}/c2", validate: "true"}}
        - {register: r_copy_remote_content, copy: {content: b, dest: "{{ out }}/c3", remote_src: true}}
        - {register: r_copy_state, copy: {content: b, dest: "{{ out }}/c4", state: file}}
        - {register: r_template_state, template: {src: "{{ out }}/f", dest: "{{ out }}/t1", state: file}}
        - {register: r_file_preserve, file: {path: "{{ out }}/f", mode: preserve}}
        - {register: r_file_bad_mode, file: {path: "{{ out }}/f", mode: "u+q"}}
        - {register: r_file_content, file: {path: "{{ out }}/f", content: a}}
        - {register: r_file_force, file: {path: "{{ out }}/f", force: perhaps}}
        - {register: r_line_follow, lineinfile: {path: "{{ out }}/f", line: a, follow: true}}
        - {register: r_line_no_line, lineinfile: {path: "{{ out }}/none", state: absent}}
        - {register: r_line_bad_regexp, lineinfile: {path: "{{ out }}/f", line: a, regexp: "("}}
        - {register: r_line_bad_anchor, lineinfile: {path: "{{ out }}/f", line: a, regexp: a, insertafter: "("}}
        - {register: r_block_bad_anchor, blockinfile: {path: "{{ out }}/f", state: absent, insertafter: "("}}
        - {register: r_stat_md5, stat: {path: "{{ out }}/f", get_md5: true}}
        - {register: r_find_size, find: {paths: "{{ out }}", size: 1.5k}}
        - {register: r_find_age, find: {paths: "{{ out }}", age: "+1d"}}
        - {register: r_command_warn, command: {cmd: "true", warn: false}}
        - {register: r_shell_expand, shell: {cmd: "true", expand_argument_vars: false}}
        - {register: r_shell_argv, shell: {argv: ["true"]}}
        - {register: r_get_url_checksum, get_url: {url: "file://{{ out }}/f", dest: "{{ out }}/g2", checksum: abc}}
        - {register: r_uri_method, uri: {url: "http://localhost/", creates: "{{ out }}/f", method: "g et"}}
        - {register: r_tempfile_prefix, tempfile: {path: "{{ out }}/none", prefix: a/b}}
        - {register: r_ini_condition, community.general.ini_file: {path: "{{ out }}/i", section: s, section_has_values: [{option: a, value: b, values: [c]}], state: absent}}
    - copy:
        dest: "{{ out }}/report"
        content: |
          {% for name in query('varnames', '^r_') | sort %}
          {{ name }} {{ lookup('vars', name).failed }}
          {% endfor %}
