- shell: |
    mkdir {{ d }}; cd {{ d }}
    for f in f g h k m n; do echo a > $f; done; printf "[s]\\nk = 1\\n" > ini
  check_mode: false
- ignore_errors: true
  block:
    - {register: r_line_same, lineinfile: {path: "{{ d }}/f", line: a}}
    - {register: r_line_added, lineinfile: {path: "{{ d }}/g", line: b, mode: "0600"}}
    - {register: r_line_new, lineinfile: {path: "{{ d }}/new", line: b, create: true}}
    - {register: r_line_removed, lineinfile: {path: "{{ d }}/h", line: a, state: absent}}
    - {register: r_line_no_file, lineinfile: {path: "{{ d }}/none", line: a, state: absent}}
    - {register: r_line_missing, lineinfile: {path: "{{ d }}/none", line: a}}
    - {register: r_line_invalid, lineinfile: {path: "{{ d }}/f", line: b, validate: "false %s"}}
    - {register: r_block_added, blockinfile: {path: "{{ d }}/k", block: b}}
    - {register: r_block_same, blockinfile: {path: "{{ d }}/f", state: absent}}
    - {register: r_block_mode, blockinfile: {path: "{{ d }}/n", state: absent, mode: "0600"}}
    - {register: r_block_new, blockinfile: {path: "{{ d }}/new2", block: b, create: true}}
    - {register: r_block_no_file, blockinfile: {path: "{{ d }}/none", state: absent, create: true}}
    - {register: r_replace, replace: {path: "{{ d }}/m", regexp: a, replace: b}}
    - {register: r_replace_same, replace: {path: "{{ d }}/f", regexp: x}}
    - {register: r_replace_backwards, replace: {path: "{{ d }}/f", regexp: x, before: a}}
    - {register: r_replace_missing, replace: {path: "{{ d }}/none", regexp: x}}
    - {register: r_ini_same, community.general.ini_file: {path: "{{ d }}/ini", section: s, option: k, value: "1"}}
    - {register: r_ini_changed, community.general.ini_file: {path: "{{ d }}/ini", section: s, option: k, value: "2", mode: "0600"}}
    - {register: r_ini_new, community.general.ini_file: {path: "{{ d }}/ini2", section: s, option: k, value: "2"}}
- template: {src: report.j2, dest: "{{ d }}/report"}
  check_mode: false
  diff: false
