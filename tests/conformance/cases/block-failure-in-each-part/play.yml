- hosts: all
  gather_facts: false
  tasks:
    - block:
        - block:
            - fail: {msg: body}
              when: inventory_hostname in ['n1', 'n2']
            - debug: msg={{ lookup('pipe', 'echo inner body' ~ log) }}
          rescue:
            - fail: {msg: rescue}
              when: inventory_hostname == 'n2'
            - debug: msg={{ lookup('pipe', 'echo inner rescue' ~ log) }}
          always:
            - fail: {msg: always}
              when: inventory_hostname == 'n3'
            - debug:
                msg: >-
                  {{ lookup('pipe', 'echo ' ~ ['inner always', ansible_play_hosts | join(',')] | join(' ') | quote ~ log) }}
        - debug: msg={{ lookup('pipe', 'echo outer body' ~ log) }}
      rescue:
        - debug:
            msg: >-
              {{ lookup('pipe', 'echo ' ~ ['outer rescue', ansible_failed_result.msg] | join(' ') | quote ~ log) }}
      always:
        - debug: msg={{ lookup('pipe', 'echo outer always' ~ log) }}
    - block:
        - debug: msg={{ lookup('pipe', 'echo second body' ~ log) }}
      always:
        - fail: {msg: last}
          when: inventory_hostname == 'n4'
        - debug:
            msg: >-
              {{ lookup('pipe', 'echo ' ~ ['second always', ansible_play_hosts | join(',')] | join(' ') | quote ~ log) }}
    - block:
        - fail: {msg: doomed}
          when: inventory_hostname == 'n1'
      always:
        - block:
            - fail: {msg: nested in always}
          rescue:
            - debug:
                msg: >-
                  {{ lookup('pipe', 'echo ' ~ ['rescued in always', ansible_play_hosts | join(',')] | join(' ') | quote ~ log) }}
        - debug: msg={{ lookup('pipe', 'echo after nested' ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ ['end', ansible_play_hosts | join(',')] | join(' ') | quote ~ log) }}
