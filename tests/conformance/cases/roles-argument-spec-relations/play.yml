- hosts: all
  gather_facts: false
  vars:
    rules:
      - {mutually_exclusive: [[a, b]]}
      - {required_one_of: [[a, b]]}
      - {required_together: [[a, b]]}
      - {required_by: {a: [b]}}
      - {required_if: [[mode, "on", [a, b]]]}
      - {required_if: [[mode, "on", [a, b], true]]}
    given: [{}, {a: x}, {alpha: x, b: x}, {mode: "on"}, {mode: "on", b: x}]
    option: {type: dict, options: {a: {aliases: [alpha]}, b: {}, mode: {default: "off"}}}
  tasks:
    - validate_argument_spec:
        argument_spec: {conf: "{{ option | combine(item.0) }}"}
        provided_arguments: {conf: "{{ item.1 }}"}
      loop: "{{ rules | product(given) }}"
      register: checked
      ignore_errors: true
    - copy:
        dest: "{{ out }}/report"
        content: "{% for one in checked.results %}{{ one.item }} {{ one is failed }}\n{% endfor %}"
