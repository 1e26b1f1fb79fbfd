ansible_user: "{{ lookup('env', 'SSH_USER') }}"
ansible_password: "{{ lookup('env', 'SSH_PASSWORD') }}"
ansible_become_password: "{{ lookup('env', 'SUDO_PASSWORD') }}"
