- hosts: all
  gather_facts: false
  tasks:
    - community.general.modprobe: {name: dummy, params: numdummies=2, persistent: present}
    - community.general.kernel_blacklist: {name: nouveau}
    - ansible.posix.selinux: {state: disabled}
    - ansible.posix.seboolean: {name: httpd_can_network_connect, state: true}
    - community.general.sefcontext: {target: /srv/homes, substitute: /home, reload: false}
    - community.general.seport: {ports: "2222,10100-10110", proto: tcp, setype: ssh_port_t, reload: false}
