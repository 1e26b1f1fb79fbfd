- name: Managers
  hosts: manager_nodes
  become: true
  tasks:
    - name: Time zone
      community.general.timezone: {name: "{{ timezone }}"}
    - name: Upgrade every package, on request
      ansible.builtin.dnf: {name: "*", state: latest, update_only: true}
      when: os_upgrade | bool
    - name: Packages
      ansible.builtin.dnf: {name: "{{ manager_packages }}"}
    - name: Install kubectl
      ansible.builtin.get_url:
        url: "{{ kubectl_url }}"
        checksum: sha256:{{ kubectl_url }}.sha256
        dest: /usr/local/bin/kubectl
        mode: "0755"
    - name: Other programs
      ansible.builtin.include_tasks: tasks/program.yml
      loop: [k9s, kubectx, helm]
      loop_control: {loop_var: program}
