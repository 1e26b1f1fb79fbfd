- hosts: all
  gather_subset: min
  vars:
    one: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB
    two: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgIC
  tasks:
    - hostname: "{{ item }}"
      loop: [{name: node.lab.example}, {name: node.lab.example, use: systemd}, {name: h1, use: debian}]
      register: done
    - import_tasks: ../record.yml
    - community.general.timezone: "{{ item }}"
      loop: [{name: Europe/Oslo}, {name: Europe/Oslo, hwclock: UTC}, {name: Nowhere/Land}]
      register: done
      ignore_errors: true
    - import_tasks: ../record.yml
    - community.general.locale_gen: "{{ item }}"
      loop:
        - {name: [de_DE, fr_FR]}
        - {name: en_GB.UTF-8}
        - {name: en_GB.UTF-8}
        - {name: [de_DE, fr_FR], state: absent}
        - {name: xx_XX}
      register: done
      ignore_errors: true
    - {import_tasks: ../record.yml, vars: {show: "locale -a; grep -v '^# ' /etc/locale.gen; grep de_DE /etc/locale.gen"}}

    - ansible.posix.authorized_key: "{{ item }}"
      loop:
        - {user: ops, key: "{{ one }} first key"}
        - {user: ops, key: "{{ one }} first key"}
        - {user: ops, key: "# a comment\n{{ two }}\n", key_options: 'no-pty,from="10.0.0.1,10.0.0.2"', comment: second}
        - {user: ops, key: "{{ one }}"}
        - {user: root, key: "{{ one }}\n{{ two }}"}
        - {user: root, key: 'command="echo a b" {{ two }} x', exclusive: true}
        - {user: ops, key: "file:///home/ops/.ssh/authorized_keys", path: /opt/keys, manage_dir: false}
        - {user: ops, key: "{{ one }}", path: /opt/keys, manage_dir: false, state: absent}
        - {user: ops, key: nonsense}
        - {user: nobody-here, key: "{{ one }}"}
      register: done
      ignore_errors: true
    - {import_tasks: ../record.yml, vars: {show: "tail /home/ops/.ssh/* /root/.ssh/* /opt/keys"}}
    - known_hosts: "{{ item }}"
      loop:
        - {name: a.example.org, key: "a.example.org,10.0.0.1 {{ one }}"}
        - {name: A.example.org, key: "a.example.org,10.0.0.1 {{ one }}"}
        - {name: a.example.org, key: "a.example.org {{ two }}"}
        - {name: "[b]:22", key: "[b]:22 {{ one }} why", path: /opt/known}
        - {name: c, key: "c {{ one }}", path: /opt/known, hash_host: true}
        - {name: c, key: "c {{ one }}", path: /opt/known, hash_host: true}
        - {name: c, path: /opt/known, state: absent}
        - {name: d, key: "e {{ one }}"}
        - {name: d}
      register: done
      ignore_errors: true
    - {import_tasks: ../record.yml, vars: {show: "tail /root/.ssh/known_hosts /opt/known"}}

    - cron: "{{ item }}"
      loop:
        - {name: one, job: echo 1, minute: "*/5", dow: 1}
        - {name: one, job: echo 1, minute: "*/5", dow: 1}
        - {name: two, job: echo 2, special_time: reboot, user: ops}
        - {name: two, job: echo 2, special_time: daily, user: ops, disabled: true}
        - {name: PATH, env: true, value: /bin, user: ops}
        - {name: A, env: true, value: a b, user: ops, insertafter: PATH}
        - {name: B, env: true, value: b, user: ops, insertbefore: NOTHING}
        - {name: PATH, env: true, user: ops, state: absent}
        - {name: three, job: echo 3, cron_file: three, user: ops, hour: 3}
        - {name: four, job: echo 4, cron_file: four, user: root}
        - {name: four, cron_file: four, state: absent}
        - {name: five, job: echo 5, cron_file: five}
        - {name: five, job: echo 5, special_time: daily, hour: 1}
        - {name: five, job: echo 5, minute: 99}
      register: done
      ignore_errors: true
    - {import_tasks: ../record.yml, vars: {show: "crontab -l; crontab -lu ops; cat /etc/cron.d/three"}}

    - community.general.pam_limits: "{{ item }}"
      loop:
        - {domain: "*", limit_type: soft, limit_item: nofile, value: 512, use_max: true}
        - {domain: "*", limit_type: soft, limit_item: nofile, value: 4096}
        - {domain: ops, limit_type: hard, limit_item: nproc, value: unlimited, use_min: true}
        - {domain: ops, limit_type: hard, limit_item: nproc, value: 50, use_min: true, comment: less}
        - {domain: "@ops", limit_type: "-", limit_item: nice, value: -5, comment: new}
        - {domain: ops, limit_type: "-", limit_item: core, value: 0, dest: /etc/security/limits.d/new.conf}
        - {domain: ops, limit_type: "-", limit_item: core, value: lots}
      register: done
      ignore_errors: true
    - {import_tasks: ../record.yml, vars: {show: "cat /etc/security/limits.conf /etc/security/limits.d/new.conf"}}
    - community.general.pamd: "{{ {'name': 'sample', 'type': 'auth', 'control': 'required', 'module_path': 'pam_env.so'} | combine(item) }}"
      loop:
        - {state: args_present, module_arguments: "a=2 c=3"}
        - {state: args_present, module_arguments: [c=3]}
        - {state: args_absent, module_arguments: b=2}
        - {state: before, new_type: auth, new_control: requisite, new_module_path: pam_nologin.so}
        - {state: after, new_type: auth, new_control: optional, new_module_path: pam_echo.so, module_arguments: "x = 1"}
        - {state: after, new_type: auth, new_control: optional, new_module_path: pam_echo.so}
        - {control: "[success=1 default=ignore]", module_path: pam_unix.so, new_control: sufficient, module_arguments: try_first_pass}
        - {type: "-session", control: optional, module_path: pam_systemd.so, state: absent}
        - {module_path: pam_nothing.so, new_control: optional}
        - {new_control: nonsense}
        - {name: nothing}
      register: done
      ignore_errors: true
    # Ansible adds a line with the time, and spaces every rule anew.
    - {import_tasks: ../record.yml, vars: {show: "sed -Ei '/^# Updated by/d; s/\\s+/ /g' /etc/pam.d/sample; cat /etc/pam.d/sample"}}
    - community.general.sudoers: "{{ item }}"
      loop:
        - {name: one, user: ops, commands: [/bin/ls, /bin/id -u]}
        - {name: two, group: ops, commands: ALL, nopassword: false, setenv: true, noexec: true, runas: daemon, host: h1}
        - {name: three, user: ops, commands: ALL, validation: required}
        - {name: three, state: absent}
        - {name: four, user: ops, commands: relative}
      register: done
      ignore_errors: true
    - {import_tasks: ../record.yml, vars: {show: "cat /etc/sudoers.d/one /etc/sudoers.d/two"}}

    - getent: "{{ item }}"
      loop:
        - {database: passwd, key: ops}
        - {database: group, key: sudo, service: files}
        - {database: hosts, key: ctl}
        - {database: services, key: ssh, split: /}
        - {database: ahostsv4, key: ctl}
        - {database: passwd, key: nobody-here, fail_key: false}
        - {database: passwd, key: nobody-here}
        - {database: nonsense}
      register: done
      ignore_errors: true
    - import_tasks: ../record.yml
    - wait_for: "{{ item }}"
      loop:
        - {port: 22, search_regex: "SSH-(?P<version>[0-9.]+)"}
        - {port: 8880, host: ctl}
        - {port: 9, state: stopped}
        - {port: 9, state: drained}
        - {port: 22, state: drained, host: 0.0.0.0, timeout: 1}
        - {port: 22, state: drained, host: 0.0.0.0, exclude_hosts: ctl}
        - {path: /etc/hostname, search_regex: "^h(.)$"}
        - {path: /nowhere, state: absent}
        - {path: /nowhere, timeout: 1}
        - {timeout: 1}
      register: done
      ignore_errors: true
    - {import_tasks: ../record.yml, vars: {skip: [elapsed]}}
    - raw: "{{ item }}"
      loop: ["echo a=b $HOME", "exit 3"]
      register: done
      ignore_errors: true
      vars: {ansible_ssh_use_tty: false}
    - import_tasks: ../record.yml
    - script: "{{ item }}"
      args: {chdir: /opt}
      environment: {GREETING: hello}
      loop: ["greet.sh 'a b' c", "greet.sh $HOME", greet.sh fail, nothing.sh]
      register: done
      ignore_errors: true
      vars: {ansible_ssh_use_tty: false}
    - import_tasks: ../record.yml
    - script: greet.sh creates={{ item }} executable=bash
      loop: [/opt, /nowhere]
      register: done
      vars: {ansible_ssh_use_tty: false}
    - import_tasks: ../record.yml

    - reboot: {post_reboot_delay: 1}
      loop: [1]
      register: done
    - {import_tasks: ../record.yml, vars: {skip: [elapsed]}}
    - wait_for_connection:
      loop: [1]
      register: done
    - {import_tasks: ../record.yml, vars: {skip: [elapsed]}}
    - command: systemctl is-system-running --wait
      failed_when: false
    - service_facts:
    - shell: cat >>/srv/results
      args:
        stdin: |-
          {% for name, service in services | dictsort if not name.startswith(('user', 'sshd@', 'systemd-')) %}
          {{ service | to_json(sort_keys=true) }}
          {% endfor %}
