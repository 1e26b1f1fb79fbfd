- hosts: all
  gather_facts: false
  roles:
    - {role: r, size: 1}
  tasks:
    - include_tasks: try.yml
      loop:
        - {size: "2"}
        - {size: x}
        - {size: 1, colour: pink}
        - {size: 1, names: "a,b"}
        - {size: 1, names: [1, x], nested: {port: 80}}
        - {size: 1, nested: {}}
        - {size: 1, nested: {port: 1, extra: 2}}
        - {size: 1, flag: maybe}
        - {size: 1.5}
        - {size: null}
        - {size: 1, colour: null}
    - include_role: {name: r, rolespec_validate: false}
    - include_role: {name: r, tasks_from: other}
      vars: {need: 1}
    - block:
        - import_role: {name: r}
      rescue:
        - debug:
            msg: >-
              {{ lookup('pipe', show ~ [ansible_failed_result.argument_errors, (ansible_failed_result | reject('in', noise) | sort), (ansible_failed_result.validate_args_context | reject('in', noise) | sort)] | to_json(sort_keys=true) | quote ~ log) }}
    - validate_argument_spec: {argument_spec: {a: {type: int, required: true}}, provided_arguments: {a: 1}}
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [(r | dictsort | rejectattr(0, 'in', noise) | list)] | to_json(sort_keys=true) | quote ~ log) }}
