# Three public roles, unchanged. The variables only point them at the lab's repository, and keep its SSH keys.
- hosts: all
  become: true
  vars:
    docker_apt_repository: http://ctl:8880/role-containerd
    docker_apt_release_channel: main
    docker_apt_gpg_key: http://ctl:8880/keys/lab.asc
    containerd_package: containerd
    containerd_config_cgroup_driver_systemd: true
    ssh_host_key_files: [/etc/ssh/lab_host_key]
    ssh_authorized_keys_file: /etc/ssh/lab_keys
  roles: [ansible-role-security, ansible-role-containerd, ssh_hardening]
  post_tasks:
    - name: Record the PAM rules, which Ansible lays out anew under a line with the time
      shell: grep -v '^ *#' /etc/pam.d/sshd | awk 'NF {$1 = $1; print}' >/srv/results
      changed_when: false
