- hosts: all
  gather_facts: false
  tasks:
    - ansible.posix.acl: "{{ item }}"
      loop:
        - {path: /opt/plain}
        - {path: /opt/plain, etype: user, entity: ops, permissions: rw, state: present}
        - {path: /opt/plain, etype: user, entity: ops, permissions: rw, state: present}
        - {path: /opt/plain, entry: "g:ops:rwx", recalculate_mask: no_mask, state: present}
        - {path: /opt/plain, etype: mask, permissions: r, state: present}
        - {path: /opt/plain, etype: user, entity: daemon, state: absent}
        - {path: /opt/plain, etype: user, entity: daemon, state: absent}
        - {path: /opt/tree, entry: "default:user:ops:rw", state: present}
        - {path: /opt/tree, default: true}
        - {name: /opt/shared, etype: group, entity: ops, permissions: rX, recurse: true, state: present}
        - {path: /opt/plain, etype: user, entity: ops, permissions: r, default: true, state: present}
        - {path: /opt/plain, etype: user, entity: nobody-here, permissions: r, state: present}
        - {path: /opt/plain, etype: user, entity: ops, permissions: q, state: present}
        - {path: /opt/plain, etype: user, entity: ops, permissions: r, state: absent}
        - {path: /opt/plain, recursive: true}
        - {path: /opt/nothing}
      register: done
      ignore_errors: true
    - {import_tasks: ../record.yml, vars: {show: "getfacl -pR /opt/plain /opt/tree /opt/shared | sort"}}
    - community.general.capabilities: "{{ item }}"
      loop:
        - {path: /opt/tool, capability: cap_net_raw=ep}
        - {path: /opt/tool, capability: cap_net_raw=ep}
        - {key: /opt/tool, cap: cap_kill=ep}
        - {path: /opt/capable, capability: cap_kill, state: absent}
        - {path: /opt/capable, capability: cap_kill, state: absent}
        - {path: /opt/tool, capability: cap_nonsense=ep}
        - {path: /opt/tool, capability: cap_kill}
        - {path: /opt/nothing, capability: cap_kill=ep}
      register: done
      ignore_errors: true
    - {import_tasks: ../record.yml, vars: {show: "getcap /opt/tool /opt/capable"}}
