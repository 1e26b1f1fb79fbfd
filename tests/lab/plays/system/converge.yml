- hosts: all
  gather_facts: false
  vars:
    key: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB
  tasks:
    - hostname: {name: node.lab.example}
    - community.general.timezone: {name: Europe/Oslo}
    - community.general.locale_gen: {name: de_DE}
    - ansible.posix.authorized_key: {user: ops, key: "{{ key }}"}
    - known_hosts: {name: peer, key: "peer {{ key }}", path: /etc/ssh/ssh_known_hosts, hash_host: true}
    - cron: {name: one, job: echo 1, user: ops, hour: 3}
    - cron: {name: two, job: echo 2, user: ops, cron_file: two}
    - community.general.pam_limits: {domain: ops, limit_type: soft, limit_item: nofile, value: 777}
    - community.general.pamd: {name: sample, type: auth, control: required, module_path: pam_env.so, new_control: optional}
    - community.general.sudoers: {name: ops, user: ops, commands: /usr/bin/id}
    - {name: Read an account, getent: {database: passwd, key: ops}}
    - {name: Read the services, service_facts: {}}
    - name: Read their facts
      assert: {that: ["getent_passwd.ops[4] == '/home/ops'", "services['ssh.service'].state == 'running'"]}
