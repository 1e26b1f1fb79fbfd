- name: Traefik
  hosts: workers
  become: true
  vars:
    routes: "{{ traefik_port_map.values() }}"
  tasks:
    - name: Needs
      ansible.builtin.import_tasks: tasks/needs.yml
      vars:
        after: [03-workers]
        secrets: >-
          {{ routes | selectattr('basic_auth', 'defined') | map(attribute='basic_auth') | unique
             | map('community.general.dict_kv', 'name') | map('combine', {'namespace': 'traefik', 'keys': ['users']}) }}
    - name: Check the port map
      ansible.builtin.assert:
        that:
          - item.port in range(10000, 11000)
          - item.port not in range(10248, 10260) # Kubernetes' own
          - routes | selectattr('port', '==', item.port) | length == 1
          - item.protocol == 'http' or (item.protocol == 'tcp' and item.basic_auth is undefined)
        quiet: true
      loop: "{{ routes }}"
      loop_control: {label: "{{ item.port }}"}
    - name: Firewall
      hostwright.node.firewall_zone: {name: internal, ports: [10000-10999/tcp]}
    - name: Chart
      ansible.builtin.import_tasks: tasks/chart.yml
      vars:
        chart: traefik
        chart_values: "{{ lookup('template', 'traefik.yml.j2') | from_yaml }}"
