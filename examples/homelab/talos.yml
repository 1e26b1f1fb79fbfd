- name: Talos
  hosts: talos
  connection: local
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Machine config
      hostwright.node.talos_config:
        file: "{{ clusterconfig }}/{{ cluster_name }}-{{ inventory_hostname }}.yaml"
        address: "{{ address }}"
        current_address: "{{ lease }}"
    - name: Once for the cluster
      run_once: true
      block:
        - name: Bootstrap
          hostwright.node.talos_bootstrap: {talosconfig: "{{ clusterconfig }}/talosconfig"}
          register: cluster
        # Talos signs a new one each time. Delete the file to renew it.
        - name: Kubeconfig
          ansible.builtin.copy: {content: "{{ cluster.kubeconfig }}", dest: "{{ kubeconfig }}", mode: "0600", force: false}
          when: cluster.kubeconfig is defined
          diff: false
