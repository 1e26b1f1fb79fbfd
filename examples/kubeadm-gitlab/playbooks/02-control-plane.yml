- name: Control plane
  hosts: control_plane
  become: true
  tasks:
    - name: Needs
      ansible.builtin.import_tasks: tasks/needs.yml
      vars: {after: [01-manager]}
    - name: Node
      ansible.builtin.import_tasks: tasks/node.yml
    - name: Cluster
      hostwright.node.kubeadm_init: "{{ kubeadm | combine(this_node) }}"
      vars:
        this_node: {node_name: "{{ inventory_hostname }}", schedulable: "{{ groups.k8s_cluster | length == 1 }}"}
      register: cluster
    - name: Look for a pod network
      ansible.builtin.find: {paths: /etc/cni/net.d, patterns: ["*.conf", "*.conflist"]}
      register: networks

    - name: From the manager # noqa: run-once[task]
      delegate_to: "{{ manager }}"
      become: false
      run_once: true
      # A preview has no cluster to ask until there is one.
      when: cluster.kubeconfig is defined
      block:
        - name: Folder for the kubeconfig
          ansible.builtin.file: {path: ~/.kube, state: directory, mode: "0700"}
          delegate_to: "{{ item }}"
          loop: "{{ groups.manager_nodes }}"
        - name: Kubeconfig
          ansible.builtin.copy: {content: "{{ cluster.kubeconfig }}", dest: ~/.kube/config, mode: "0600", backup: true}
          delegate_to: "{{ item }}"
          loop: "{{ groups.manager_nodes }}"
          diff: false
          register: kubeconfig

    - name: With that kubeconfig # noqa: run-once[task]
      delegate_to: "{{ manager }}"
      become: false
      run_once: true
      # Until it is written, a preview would ask no cluster, or the wrong one.
      when: cluster.kubeconfig is defined and not (ansible_check_mode and kubeconfig is changed)
      block:
        - name: Pod network, unless the cluster has another
          kubernetes.core.k8s: {src: "{{ manifests[pod_network] }}", apply: true}
          # containerd uses the first file.
          when: pod_network in networks.files | map(attribute='path') | sort | first | default(pod_network)
        - name: Read the Dashboard's manifest
          ansible.builtin.uri: {url: "{{ manifests.dashboard }}", return_content: true}
          check_mode: false
          register: dashboard
        - name: Dashboard
          kubernetes.core.k8s:
            # The Dashboard fills this key in, and each run would empty it again.
            definition: "{{ dashboard.content | replace('csrf: \"\"', '{}') }}"
            apply: true
        - name: Dashboard's administrator
          kubernetes.core.k8s: {template: dashboard-admin.yml.j2}
        - name: Read its token
          kubernetes.core.k8s_info: {kind: Secret, namespace: kubernetes-dashboard, name: admin-user}
          register: admin
          until: ansible_check_mode or admin.resources[0].data.token is defined
          retries: 30
          delay: 2
        - name: Token file
          ansible.builtin.copy:
            content: "{{ admin.resources[0].data.token | b64decode }}\n"
            dest: ~/dashboard-token
            mode: "0600"
          when: admin.resources | length > 0
          diff: false
