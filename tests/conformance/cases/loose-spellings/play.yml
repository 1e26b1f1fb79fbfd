- hosts: all
  gather_facts: false
  vars: {low: 1, high: 4}
  roles: [r]
  tasks:
    - name: Tags that share a brace
      set_fact: span={% raw %}{{% endraw %}{{ low }}..{{ high }}{% raw %}}{% endraw %} after="a b"
    - copy: {content: "{{ span }} {{ after }}\n", dest: "{{ out }}/braces"}
    - name: Tuples without parentheses
      copy:
        dest: "{{ out }}/tuples"
        content: |
          {% for n in
            low,
            high
          %}{{ n }};{% endfor %}

          {% for n in low, 2, high if n > 1 %}{{ n }}of{{ loop.length }};{% endfor %}

          {% for n in low, [high] recursive %}{{ loop(n) if n is iterable else n }};{% endfor %}

          {% for a, b in (low in [1], 2), (3, 4) %}{{ a }}{{ b }};{% endfor %}
    - name: A boolean for the mode of folders that are not made
      copy: {src: tree/inner/leaf, dest: "{{ out }}/leaf", directory_mode: true}
