- name: Upgrade
  hosts: control_plane:workers
  become: true
  gather_facts: false
  tasks:
    - name: Kubernetes
      hostwright.node.kubeadm_upgrade: "{{ as_installed | combine(upgrade, {'control_plane': groups.control_plane}) }}"
      vars:
        shared: [version, install, mirror, mirror_key]
        as_installed: "{{ kubernetes | dict2items | selectattr('key', 'in', shared) | items2dict }}"
