- hosts: all
  gather_facts: false
  ignore_errors: true
  tasks:
    - community.general.modprobe: "{{ item }}"
      loop:
        - {name: br_netfilter}
        - {name: br-netfilter}
        - {name: dummy, params: numdummies=2, persistent: present}
        - {name: dummy, params: numdummies=2, persistent: present}
        - {name: dummy, params: numdummies=3, persistent: present}
        - {name: overlay, persistent: present}
        - {name: overlay, state: absent, persistent: absent}
        - {name: overlay, state: absent, persistent: absent}
        - {name: unix}
        - {name: nothing}
        - {name: nothing, state: absent}
      register: done
    - import_tasks: ../record.yml
      vars: {show: "grep -oE '^(dummy|overlay|br_netfilter)' /proc/modules | sort; grep -rE 'dummy|overlay' /etc/mod*.d | sort"}
    - community.general.kernel_blacklist: "{{ item }}"
      loop:
        - {name: nouveau}
        - {name: nouveau}
        - {name: floppy}
        - {name: nouveau, state: absent}
        - {name: nouveau, state: absent}
        - {name: pcspkr, blacklist_file: /etc/modprobe.d/quiet.conf}
      register: done
    - import_tasks: ../record.yml

    - ansible.posix.selinux: "{{ item }}"
      loop:
        - {state: permissive, policy: default}
        - {state: disabled}
        - {state: disabled}
        - {state: permissive}
        - {state: permissive, policy: nothing}
        - {state: permissive, policy: default, configfile: /etc/nothing}
        - {state: permissive, policy: default}
      register: done
    - import_tasks: ../record.yml
    - ansible.posix.seboolean: "{{ item }}"
      loop:
        - {name: httpd_can_network_connect, state: true}
        - {name: httpd_can_network_connect, state: true}
        - {name: httpd_can_network_connect, state: true, persistent: true}
        - {name: httpd_can_network_connect, state: true, persistent: true}
        - {name: nothing, state: true}
      register: done
    - {import_tasks: ../record.yml, vars: {show: "getsebool httpd_can_network_connect"}}
    - community.general.sefcontext: "{{ item }}"
      loop:
        - {target: "/srv/web(/.*)?", setype: httpd_sys_content_t}
        - {target: "/srv/web(/.*)?", setype: httpd_sys_content_t}
        - {target: "/srv/web(/.*)?", setype: etc_t, seuser: unconfined_u, reload: false}
        - {target: /srv/one, ftype: d, setype: etc_t, state: absent}
        - {target: /srv/homes, substitute: /home}
        - {target: /srv/homes, substitute: /home}
        - {target: /srv/homes, substitute: /opt, state: absent}
        - {target: /srv/homes, state: absent}
        - {target: /srv/bad, setype: nothing_t}
      register: done
    - {import_tasks: ../record.yml, vars: {show: "cat /etc/selinux/default/contexts/files/file_contexts.local"}}
    - community.general.seport: "{{ item }}"
      loop:
        - {ports: 22, proto: tcp, setype: ssh_port_t}
        - {ports: "2222,10100-10110", proto: tcp, setype: ssh_port_t}
        - {ports: [2222], proto: tcp, setype: ssh_port_t, local: true}
        - {ports: 2222, proto: tcp, setype: ssh_port_t, state: absent}
        - {ports: 2222, proto: udp, setype: ssh_port_t, state: absent}
        - {ports: 8080, proto: tcp, setype: ssh_port_t, reload: false}
      register: done
    - {import_tasks: ../record.yml, vars: {show: "semanage port -lC"}}
