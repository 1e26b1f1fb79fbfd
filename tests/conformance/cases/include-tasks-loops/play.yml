- hosts: all
  gather_facts: false
  tasks:
    - include_tasks: outer.yml
      loop: "{{ [1, 2] if inventory_hostname == 'n1' else [2, 3] }}"
      loop_control: {loop_var: o, index_var: i, extended: true}
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [(r | reject('in', noise) | sort), r.results | length, r.results[0].include | default('-')] | to_json(sort_keys=true) | quote ~ log) }}
    - include_tasks: "{{ item }}.yml"
      loop: [a, b, a]
      when: item != 'b'
    - include_tasks: a.yml
      loop: []
    - include_tasks: a.yml
      loop: [x, x]
    - include_tasks: a.yml
      loop: [1, 2]
      when: false
    - include_tasks: "{{ item }}"
      with_first_found: [{files: [none.yml], skip: true}]
    - include_tasks: again.yml
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [item is defined, o is defined, count] | to_json(sort_keys=true) | quote ~ log) }}
