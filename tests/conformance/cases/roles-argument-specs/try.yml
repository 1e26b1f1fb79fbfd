- block:
    - include_role: {name: r}
      vars:
        size: "{{ item.size }}"
        colour: "{{ item.colour | default('red') }}"
        names: "{{ item.names | default([]) }}"
        nested: "{{ item.nested | default({'port': 1}) }}"
        flag: "{{ item.flag | default('yes') }}"
  rescue:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [item, ansible_failed_result.argument_errors | length] | to_json(sort_keys=true) | quote ~ log) }}
