- shell: |
    mkdir {{ d }}; cd {{ d }}
    mkdir into; echo a > f; tar cf a.tar --mtime=@0 --owner=0 --group=0 -b1 --files-from=/dev/null
  check_mode: false
- ignore_errors: true
  block:
    - {register: r_command, command: echo a}
    - {register: r_command_fails, command: "false"}
    - {register: r_command_missing, command: no-such-program}
    - {register: r_command_creates, command: {cmd: echo a, creates: "{{ d }}/f"}}
    - {register: r_command_would, command: {cmd: echo a, creates: "{{ d }}/none"}}
    - {register: r_command_no_folder, command: {cmd: echo a, chdir: "{{ d }}/none"}}
    - {register: r_shell, shell: echo a}
    - {register: r_raw, raw: echo a}
    - {register: r_raw_fails, raw: "false"}
    - {register: r_script, script: say.sh}
    - {register: r_script_creates, script: {cmd: say.sh, creates: "{{ d }}/f"}}
    - {register: r_script_would, script: {cmd: say.sh, creates: "{{ d }}/none"}}
    - {register: r_unarchive_creates, unarchive: {src: "{{ d }}/a.tar", dest: "{{ d }}/into", remote_src: true, creates: "{{ d }}/f"}}
    - {register: r_unarchive_no_folder, check_mode: false, unarchive: {src: "{{ d }}/a.tar", dest: "{{ d }}/none", remote_src: true}}
    - {register: r_get_url, check_mode: false, get_url: {url: "file://{{ d }}/f", dest: "{{ d }}/got"}}
    - {register: r_uri_creates, uri: {url: "http://localhost/", creates: "{{ d }}/f"}}
- template: {src: report.j2, dest: "{{ d }}/report"}
  check_mode: false
  diff: false
