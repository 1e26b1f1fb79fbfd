- hosts: all
  gather_facts: false
  tasks:
    - copy:
        dest: "{{ out }}/report"
        content: |
          {{ group_all }} {{ group_nodes }} {{ host_n1 }} {{ strongest }} {{ also_in_a_file }} {{ inert }}
          {{ enabled }} {{ disabled | default('not run') }}

          {{ of_n1 }} {{ of_nodes }} {{ of_all }}
