# A hundred tasks whose modules hostwright lacks: one of the project's, and three of community.general's.
- hosts: all
  gather_facts: false
  tasks:
    - file: {path: /srv/bridged, state: directory}
    - copy: {dest: /srv/bridged/table.csv, content: "name,size\na,1\nb,2\n"}
    - copy: {dest: /srv/bridged/interfaces, content: "iface eth0 inet static\n    address 192.0.2.1\n", force: false}
    - include_tasks: four.yml
      loop: "{{ range(25) | list }}"
