all:
  hosts:
    h1: {ansible_host: 10.77.0.11}
  vars:
    ansible_user: "{{ lookup('env', 'LOGIN') }}"
    ansible_become_password: "{{ lookup('env', 'SUDO_PASSWORD') }}"
