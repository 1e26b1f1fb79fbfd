- hosts: all
  gather_facts: false
  tasks:
    - copy:
        dest: "{{ out }}/{{ who }}"
        content: >-
          {{ group_names }} {{ slot | d('-') }} {{ next_slot | d('-') }} {{ inert | d('-') }} {{ known_before | d('-') }}
          {{ inventory_file | basename }} {{ groups | to_json(sort_keys=true) }}
