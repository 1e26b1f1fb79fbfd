- hosts: all
  gather_facts: false
  tasks:
    - copy:
        dest: "{{ out }}/diffs"
        mode: "0644"
        content: |
          {{ ['a', 'b'] | ansible.utils.fact_diff(['a', 'c']) }}
          {{ ['a'] | ansible.utils.fact_diff(['a']) }}
          {{ ends | ansible.utils.fact_diff(ends[:2] ~ 'c') }}
          {{ {'b': 1, 'a': {'c': [1]} } | ansible.utils.fact_diff({'b': 2, 'a': {'c': [1]} }) }}
          {{ [1, {'a': 'b'}] | ansible.utils.fact_diff([2]) }}
          {{ range(9) | list | ansible.utils.fact_diff(range(8) | list) }}
          {{ ['a', 'ax', 'x1'] | ansible.utils.fact_diff(['a', 'c', 'x2'], plugin={'vars': {'skip_lines': ['x']} }) }}
      vars: {ends: "a\nb\n"}
