# Four public roles, unchanged. The variable only lets the lab's root go on logging in.
- hosts: all
  become: true
  vars:
    security_ssh_permit_root_login: "yes"
  roles: [ansible-role-security, ansible-role-nginx, ansible-role-git, ansible-role-pip]
