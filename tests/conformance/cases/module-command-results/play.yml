- hosts: all
  gather_facts: false
  tasks:
    - shell: |
        mkdir sub; touch exists
      args: {chdir: "{{ out }}", creates: exists}
      check_mode: false
    - command:
        cmd: "{{ item.cmd }}"
        chdir: "{{ item.chdir | default(out) }}"
        creates: "{{ item.creates | default(omit) }}"
        removes: "{{ item.removes | default(omit) }}"
        stdin: "{{ item.stdin | default(omit) }}"
        stdin_add_newline: "{{ item.newline | default(omit) }}"
        expand_argument_vars: "{{ item.expand | default(omit) }}"
      environment: {WORD: two words}
      loop:
        - {cmd: 'printf "[%s]" $WORD ${WORD}s $NO_SUCH a\ b "c\"d" #e'}
        - {cmd: 'printf "[%s]" $WORD', expand: false}
        - {cmd: wc -c, stdin: abc}
        - {cmd: wc -c, stdin: abc, newline: false}
        - {cmd: "sh -c 'echo out; echo err >&2; exit 3'"}
        - {cmd: "sh -c 'kill -9 $$'"}
        - {cmd: no-such-program}
        - {cmd: ./exists}
        - {cmd: pwd, chdir: "{{ out }}/sub"}
        - {cmd: pwd, chdir: "{{ out }}/none"}
        - {cmd: "true", creates: "ex*"}
        - {cmd: "true", creates: "s?b/none"}
        - {cmd: "true", removes: none}
        - {cmd: "true", removes: exists}
      register: done
      ignore_errors: true
    - shell: {cmd: 'echo "${BASH_VERSION:+bash}"; (sleep 0.2; echo late) &', executable: /bin/bash}
      register: shelled
    - name: Report
      copy:
        dest: "{{ out }}/report-{{ ansible_check_mode }}"
        content: |
          {% for r in done.results + [shelled] %}
          {{ loop.index }}{% for key in keys if key in r and not (key == 'cmd' and r.rc | default(0) in [2, 13]) %} {{ key }}={{ r[key] | to_json | replace(out, '') }}{% endfor %}

          {% endfor %}
      vars:
        keys: [changed, failed, skipped, rc, cmd, stdout, stderr, stdout_lines]
      check_mode: false
