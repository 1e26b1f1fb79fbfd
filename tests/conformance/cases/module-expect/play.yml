- hosts: all
  gather_facts: false
  vars:
    kept: [changed, skipped, rc, stdout, stdout_lines, cmd]
    known: "{{ kept + ['msg', 'start', 'end', 'delta', 'stderr'] }}"
  tasks:
    - expect:
        command: "{{ item.command }}"
        responses: "{{ item.responses | default({}) }}"
        echo: "{{ item.echo | default(omit) }}"
        timeout: "{{ item.timeout if 'timeout' in item else omit }}"
        chdir: "{{ item.chdir | default(out) }}"
        creates: "{{ item.creates | default(omit) }}"
        removes: "{{ item.removes | default(omit) }}"
      environment: {WORD: two words}
      loop:
        - command: sh -c 'printf "Name? "; read a; echo "$a $WORD"; echo err >&2; stty size; touch made; echo; echo'
          responses: {(?i)NAME: bob}
        - command: sh -c 'printf "Name? " >/dev/tty; read a </dev/tty; echo hi $a; exit 3'
          responses: {'^Name\? $': "bob\n\n"}
          echo: true
        - command: sh -c 'for i in 1 2 3; do printf "Q "; read a; echo $a; done'
          responses: {Q: [1, true, x]}
        - command: sh -c 'for i in 1 2 3; do printf "Q "; read a; echo $a; done'
          responses: {Q: same}
        - command: sh -c 'for i in 1 2; do printf "Q "; read a; echo $a; done'
          responses: {Q: [only]}
        - command: sh -c 'printf "A B "; read a; read b; echo $a $b'
          responses: {B: ~, A: {x: 1.5}}
          timeout: "20"
        - command: sh -c 'printf "A\nB "; read a; echo $a'
          responses: {B: later, A.*B: earlier}
          timeout: ~
        - command: sh -c 'printf "Password? "; read a; echo "$a" | rev'
          responses: {Password: open sesame}
        - {command: "sh -c 'echo a; sleep 60'", timeout: 2}
        - command: sh -c 'echo a; kill $$'
        - command: printf [%s] $WORD ~ 'a  b' "c\d" e\ f 'g\h' i"j k"l
        - command: no-such-program
        - command: " "
        - {command: "true", responses: {(: a}}
        - {command: "true", chdir: /nowhere}
        - {command: "true", creates: made}
        - {command: "true", creates: "ma*"}
        - {command: "true", removes: none}
      register: done
      ignore_errors: true
    - copy:
        dest: "{{ out }}/results{{ '-foreseen' if ansible_check_mode else '' }}"
        content: |
          {% for one in done.results %}
          {{ one is failed }} {{ one | dict2items | selectattr('key', 'in', kept) | items2dict | to_json(sort_keys=true) }} {{ one | select('in', known) | sort }}
          {% endfor %}
      check_mode: false
