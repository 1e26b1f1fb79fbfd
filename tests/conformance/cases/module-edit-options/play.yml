- hosts: all
  gather_facts: false
  vars:
    # Each row is a file's text and the arguments to edit it with.
    rows:
      lineinfile:
        - {text: "x\nk=2\nk=2\n[s]\n\n#k=0\n[s]", line: "x", regexp: "^k="}
        - {text: "[s]\nk=2\n\nk=1\n", line: "k=1", search_string: "zz", insertbefore: "EOF"}
        - {text: "k=2\n#k=0\ny\n[s]\ny\nk=2\n", line: "k=2", regexp: "^(k)=2$", firstmatch: true}
        - {text: "k=2\n[s]\n#k=0\n", line: "[s]", regexp: "^k=", insertbefore: "BOF", firstmatch: true}
        - {text: "\n#k=0\n[s]\nk=2\n[s]\n", line: "x", insertbefore: "EOF", firstmatch: true}
        - {text: "#k=0\ny\nk=1\nk=2\n", line: "x", regexp: "zz", firstmatch: true}
        - {text: "x\n#k=0\n#k=0\n[s]\nk=2\n[s]\n[s]\n", line: "k=1"}
        - {text: "k=1\n#k=0\nk=1\n\n[s]\n", line: "x", search_string: "k=", firstmatch: true}
        - {text: "k=1\nk=1\n#k=0\n", line: "[s]", regexp: "^(k)=2$", state: "absent"}
        - {text: "x\n\n#k=0\n#k=0\nx\n\n\n", line: "[s]"}
        - {text: "k=1\n\nk=2\nk=1\nk=2\n[s]\n#k=0\n", line: "[s]", regexp: "^k=", insertbefore: "x"}
        - {text: "#k=0\nk=2\nx\n\nx\nk=1\n", line: "k=1", regexp: "zz", insertafter: "EOF", firstmatch: true}
        - {text: "[s]\n#k=0\n\nx\n#k=0\n#k=0\n", line: "k=1", regexp: "zz", insertbefore: "^\\[s", firstmatch: true, state: "absent"}
        - {text: "k=1\n[s]\nx\n[s]\n[s]\n[s]\n", line: "x", search_string: "k="}
        - {text: "k=1\nk=2\nk=1\nx\n[s]\ny\n\n", line: "[s]", regexp: "^k=", insertbefore: "^\\[s"}
        - {text: "x\n\n[s]\n#k=0\n\n#k=0\n[s]\n", line: "x", insertbefore: "k", firstmatch: true}
        - {text: "[s]\n[s]\nx\nk=1\ny\n#k=0\n", line: "k=1", search_string: "k="}
        - {text: "k=2\nx\n[s]\nk=1\nk=1\n", line: "k=1", regexp: "^k=", insertbefore: "zz", firstmatch: true}
      blockinfile:
        - {text: "# BEGIN\n# BEGIN\ny\ny\nx\n", marker: "# {mark}", block: "b", insertafter: "BOF", append_newline: true}
        - {text: "# BEGIN\n# BEGIN\nx\n", marker: "# {mark}", block: "b\n\n", prepend_newline: true}
        - {text: "x\nx\nx\n# BEGIN\ny\nx\nx\n", marker: "# {mark}", block: "b\nc\n", insertbefore: "(?m)x\n"}
        - {text: "# BEGIN\nb\n# END\nx\ny\n", marker: "# {mark}", block: "", insertafter: "zz", prepend_newline: true}
        - {text: "# BEGIN\nb\n# END\nx\ny\n", marker: "# {mark}", block: "", insertafter: "EOF"}
        - {text: "# BEGIN\nb\n# END\nx\nx\nx\ny\n", marker: "# {mark}", block: "", insertbefore: "BOF", prepend_newline: true}
        - {text: "# BEGIN\nb\n# END\n", marker: "# {mark}", block: "b\nc\n", insertafter: "(?m)x\n", prepend_newline: true, state: "absent"}
        - {text: "# BEGIN\nb\n# END\ny\ny\n", marker: "# {mark}", block: "b", insertafter: "^x", append_newline: true}
        - {text: "x\nx\n# BEGIN\nb\n# END\n", marker: "# {mark}", insertbefore: "EOF", prepend_newline: true}
        - {text: "y\ny\n\nx\ny\nx\n# BEGIN\nb\n# END\n", marker: "# {mark}", block: "b\n\n", insertbefore: "zz", prepend_newline: true, append_newline: true}
      replace:
        - {text: "xa xb\nb\n\n\nxa xb\nx\n", regexp: "x*", replace: "\\g<0>\\n", before: "b"}
        - {text: "a\nxa xb\ny\nx\nx\n", regexp: "^x$", after: "^a"}
        - {text: "x\n\nb\na\nxa xb\nb\n\n", regexp: "x*", replace: "\\g<0>\\n", before: "b"}
        - {text: "a\na\nb\nb\nxa xb\n", regexp: "x*", after: "a", before: "b$"}
        - {text: "xa xb\ny\n\nx\nxa xb\n\na\n", regexp: "$", replace: "\\g<0>\\n", before: "b$"}
      ini_file:
        - {text: "[s]\n[t]\n; k = 2\nk = 1\n#k = 1\n", section: "s", option: "k", values: ["3", "4"], allow_no_value: true}
        - {text: "j = 1\n# c\n# c", section: "s", option: "j", value: "", modify_inactive_option: false}
        - {text: "[s]\nk\n\n; k = 2\n[s]\n", section: "t", option: "j", value: "1"}
        - {text: "[s]\n[s]\nk = 1 \n # k=3\nk\nk=2", section: "u", option: "k", value: "1", ignore_spaces: true, allow_no_value: true, modify_inactive_option: false}
        - {text: "k = 1 \nk=2\nk = 1 \n#k = 1\n", section: "u", option: "k", value: "3", allow_no_value: true}
        - {text: "[s]\n# c\nk\n; k = 2\n # k=3\n # k=3\n# c\n", section: "t", option: "k", value: "", modify_inactive_option: false}
        - {text: "[s]\n\nj = 1\nj = 1\nk =\n[t]\n", section: "u", option: "k", value: "2"}
        - {text: "[s]\n# c\n[t]\nk = 1\n# c\n[s]", section: "t", option: "j", values: ["3", "4"], ignore_spaces: true, allow_no_value: true}
        - {text: "[s]\n#k = 1\n[s]\n# c\nj = 1\n#k = 1\n[s]\n\n", section: "u", value: "1"}
        - {text: "k=2\nk = 1 \n # k=3\n#k = 1\n# c\n  k = 1\n\n", section: "t", option: "k", value: "1", ignore_spaces: true, modify_inactive_option: false}
        - {text: "[s]\nj = 1\nk = 1 \nk = 1\nk = 1 \nk=2\nk=2\nk", section: "t", option: "j", value: "2", state: "absent"}
        - {text: "[s]\nk\n; k = 2\nk\nk = 1 \n\n", section: "s", option: "j", value: "", ignore_spaces: true, exclusive: false}
        - {text: "[s]\nk = 1\n#k = 1\n[s]", section: "s", option: "k", value: "1", no_extra_spaces: true}
        - {text: "[s]\nk = 1\nk = 1\n[t]\nk = 1\n# c\n", option: "k", value: "1", allow_no_value: true, modify_inactive_option: false}
        - {text: "#k = 1\n\n# c\n; k = 2\n", section: "u", value: "2", ignore_spaces: true, exclusive: false}
        - {text: "# c\n#k = 1\nk =\nj = 1\n# c\n", section: "s", option: "j", value: "3", exclusive: false, modify_inactive_option: false}
        - {text: "[s]\n # k=3\nk\nk=2\n#k = 1\n[t]\n", section: "t", option: "j", value: "3", no_extra_spaces: true, section_has_values: [{option: "j", value: "1"}]}
        - {text: "[s]\nk = 1 \n#k = 1", section: "s", option: "j", no_extra_spaces: true, allow_no_value: true}
        - {text: "[s]\nk=2\n; k = 2\nk =\n# c\n  k = 1\n#k = 1\n", section: "u", option: "j", value: "3", no_extra_spaces: true, allow_no_value: true}
        - {text: "[s]\nk=2\nk = 1 \n# c\nk = 1\nk\n", section: "u", option: "k", value: "1", no_extra_spaces: true}
        - {text: "[s]\nj = 1\n[t]\n", option: "k", value: "2", no_extra_spaces: true}
        - {text: "k = 1\n[t]\n; k = 2\n; k = 2\n", section: "s", option: "k", value: "3", modify_inactive_option: false}
  tasks:
    - copy: {dest: "{{ out }}/lineinfile-{{ row }}", content: "{{ item.text }}"}
      loop: "{{ rows.lineinfile }}"
      loop_control: {index_var: row}
    - lineinfile:
        path: "{{ out }}/lineinfile-{{ row }}"
        firstmatch: "{{ item.firstmatch | default(omit) }}"
        insertafter: "{{ item.insertafter | default(omit) }}"
        insertbefore: "{{ item.insertbefore | default(omit) }}"
        line: "{{ item.line | default(omit) }}"
        regexp: "{{ item.regexp | default(omit) }}"
        search_string: "{{ item.search_string | default(omit) }}"
        state: "{{ item.state | default(omit) }}"
      loop: "{{ rows.lineinfile }}"
      loop_control: {index_var: row}
      register: lineinfile_done
    - copy: {dest: "{{ out }}/blockinfile-{{ row }}", content: "{{ item.text }}"}
      loop: "{{ rows.blockinfile }}"
      loop_control: {index_var: row}
    - blockinfile:
        path: "{{ out }}/blockinfile-{{ row }}"
        append_newline: "{{ item.append_newline | default(omit) }}"
        block: "{{ item.block | default(omit) }}"
        insertafter: "{{ item.insertafter | default(omit) }}"
        insertbefore: "{{ item.insertbefore | default(omit) }}"
        marker: "{{ item.marker | default(omit) }}"
        prepend_newline: "{{ item.prepend_newline | default(omit) }}"
        state: "{{ item.state | default(omit) }}"
      loop: "{{ rows.blockinfile }}"
      loop_control: {index_var: row}
      register: blockinfile_done
    - copy: {dest: "{{ out }}/replace-{{ row }}", content: "{{ item.text }}"}
      loop: "{{ rows['replace'] }}"
      loop_control: {index_var: row}
    - replace:
        path: "{{ out }}/replace-{{ row }}"
        after: "{{ item.after | default(omit) }}"
        before: "{{ item.before | default(omit) }}"
        regexp: "{{ item.regexp | default(omit) }}"
        replace: "{{ item.replace | default(omit) }}"
      loop: "{{ rows['replace'] }}"
      loop_control: {index_var: row}
      register: replace_done
    - copy: {dest: "{{ out }}/ini_file-{{ row }}", content: "{{ item.text }}"}
      loop: "{{ rows.ini_file }}"
      loop_control: {index_var: row}
    - ini_file:
        path: "{{ out }}/ini_file-{{ row }}"
        allow_no_value: "{{ item.allow_no_value | default(omit) }}"
        exclusive: "{{ item.exclusive | default(omit) }}"
        ignore_spaces: "{{ item.ignore_spaces | default(omit) }}"
        modify_inactive_option: "{{ item.modify_inactive_option | default(omit) }}"
        no_extra_spaces: "{{ item.no_extra_spaces | default(omit) }}"
        option: "{{ item.option | default(omit) }}"
        section: "{{ item.section | default(omit) }}"
        section_has_values: "{{ item.section_has_values | default(omit) }}"
        state: "{{ item.state | default(omit) }}"
        value: "{{ item.value | default(omit) }}"
        values: "{{ item['values'] if 'values' in item else omit }}"
      loop: "{{ rows.ini_file }}"
      loop_control: {index_var: row}
      register: ini_file_done
    - copy:
        dest: "{{ out }}/report"
        content: |
          {% for r in lineinfile_done.results + blockinfile_done.results + replace_done.results + ini_file_done.results %}
          {{ r.row }} {{ r.changed }} {{ r.msg.split(':')[0] }} {{ r.found | default('') }}
          {% endfor %}
