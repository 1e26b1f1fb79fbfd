- hosts: all
  gather_facts: false
  ignore_errors: true
  tasks:
    - shell: "true"
      register: changed
    - shell: "false"
      register: failed
    - debug:
      when: false
      register: skipped
    - debug:
      loop: [1, 2]
      changed_when: item == 2
      register: looped
    - debug:
      loop: []
      register: empty
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [item is changed, item is failed, item is succeeded, item is skipped, item is reachable, item is timedout, item is started, item is finished] | to_json(sort_keys=true) | quote ~ log) }}
      loop: "{{ [changed, failed, skipped, looped, empty] }}"
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [looped.results | select('changed') | map(attribute='item'), [changed, failed] | reject('success') | length] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ ['text' is failed] | to_json(sort_keys=true) | quote ~ log) }}
    - shell: ln -s play.yml link; ln -s none broken
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [item is exists, item is file, item is directory, item is link, item is link_exists, item is abs, item is mount] | to_json(sort_keys=true) | quote ~ log) }}
      loop: [play.yml, ., link, broken, /]
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ ['link' is same_file('play.yml'), 'link' | realpath | basename, '~' | expanduser | basename, '$TZ' | expandvars, '*.ini' | fileglob] | to_json(sort_keys=true) | quote ~ log) }}
