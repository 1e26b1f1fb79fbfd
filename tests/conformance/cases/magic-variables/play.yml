- hosts: all
  gather_facts: false
  name: My {{ 'play' }}
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [inventory_hostname, inventory_hostname_short, group_names, groups, inventory_file | basename, inventory_dir == playbook_dir] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [ansible_play_name, ansible_play_hosts, ansible_play_batch, ansible_play_hosts_all, ansible_limit, ansible_forks, ansible_verbosity, ansible_diff_mode, ansible_check_mode] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [ansible_run_tags, ansible_skip_tags, ansible_inventory_sources | map('basename'), ansible_config_file, ansible_version.major, ansible_version | sort, ansible_facts, ansible_playbook_python is string] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [hostvars | list, hostvars.n3 | reject('eq', 'ansible_python_interpreter') | sort] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ ['localhost' in hostvars, hostvars.localhost.ansible_connection, hostvars.localhost.group_names, hostvars.localhost.inventory_file is defined, hostvars.nope is defined] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [vars.inventory_hostname, 'log' in vars, role_names, ansible_role_names, role_name is defined, ansible_host, ansible_user is defined, ansible_port is defined, ansible_become is defined] | to_json(sort_keys=true) | quote ~ log) }}
    - shell: >-
        printf '%s\n' {{ [ansible_user | default('-'), ansible_become_user | default('-')] | to_json(sort_keys=true) | quote }} {{ log }}
      remote_user: someone
      become_user: other
