- name: Take packages from the mirror alone
  hosts: k8s_cluster:etcd
  become: true
  gather_facts: false
  tasks:
    - name: Mirror
      ansible.builtin.deb822_repository: "{{ apt_mirror | combine({'name': 'mirror'}) }}"
      notify: Read the lists
    - name: No source that cannot be reached
      ansible.builtin.file: {path: "/etc/apt/{{ item }}", state: absent}
      loop: [sources.list, sources.list.d/ubuntu.sources, sources.list.d/debian.sources]
      notify: Read the lists
  handlers:
    - name: Read the lists
      ansible.builtin.apt: {update_cache: true}
