# One node at a time, and only one that has updates or needs a reboot. Kubernetes' own packages are held.
- name: Update and reboot
  hosts: control_plane:workers
  serial: 1
  become: true
  any_errors_fatal: true
  vars:
    # Tells a node that this playbook cordoned, perhaps in a run that stopped, from one that a person did.
    mark: example.com/cordoned-for-reboot
    node: "{{ nodes.resources | selectattr('metadata.name', '==', inventory_hostname) | first }}"
    is_marked: "{{ mark in node.metadata.annotations }}"
  tasks:
    - name: Needs
      ansible.builtin.import_tasks: tasks/needs.yml
      vars: {after: [02-control-plane]}
    - name: Look for updates
      ansible.builtin.package: {name: "*", state: latest} # noqa: package-latest
      check_mode: true
      register: updates
    - &ask
      name: Ask whether it needs a reboot
      ansible.builtin.command: "{{ reboot_check }}"
      check_mode: false
      register: pending
      changed_when: false
      failed_when: pending.rc not in [0, 1] or 'No such command' in pending.stderr
    - name: Decide
      ansible.builtin.set_fact: {has_work: "{{ updates is changed or pending.rc == 1 }}"}

    # A control plane's node is ready even while its API server or its member of etcd is down.
    - name: Require the other control planes to serve
      ansible.builtin.uri: &readyz {url: "https://127.0.0.1:6443/readyz", validate_certs: false, use_proxy: false}
      delegate_to: "{{ item }}"
      loop: "{{ groups.control_plane | difference([inventory_hostname]) }}"
      when: has_work and 'control_plane' in group_names

    - name: Take it out of service
      delegate_to: "{{ manager }}"
      become: false
      block:
        - name: Read the nodes
          kubernetes.core.k8s_info: {kind: Node}
          register: nodes
        - name: Require the others to be ready
          ansible.builtin.assert:
            that: item.status.conditions | selectattr('type', '==', 'Ready') | map(attribute='status') == ['True']
            fail_msg: "{{ item.metadata.name }} is not ready: mend or remove it first"
            quiet: true
          loop: "{{ nodes.resources | rejectattr('metadata.name', '==', inventory_hostname) }}"
          loop_control: {label: "{{ item.metadata.name }}"}
          when: has_work
        - name: Mark
          kubernetes.core.k8s:
            state: patched
            kind: Node
            name: "{{ inventory_hostname }}"
            definition: {metadata: {annotations: "{{ {mark: 'true'} }}"}}
          when: has_work and not node.spec.unschedulable | default(false)
          register: marking
        - name: Drain
          kubernetes.core.k8s_drain:
            name: "{{ inventory_hostname }}"
            delete_options: {ignore_daemonsets: true, delete_emptydir_data: true, wait_timeout: "{{ drain_seconds }}"}
          when: has_work

    - name: Update
      ansible.builtin.package: {name: "*", state: latest} # noqa: package-latest
      when: updates is changed # noqa: no-handler
    - <<: *ask
      name: Ask again
    - name: Reboot
      ansible.builtin.reboot:
      when: has_work and pending.rc == 1
    - name: Wait until it serves
      ansible.builtin.uri: *readyz
      retries: 120
      when: "'control_plane' in group_names"
    - name: Read its boot's ID
      ansible.builtin.slurp: {src: /proc/sys/kernel/random/boot_id}
      register: boot

    - name: Put it back
      delegate_to: "{{ manager }}"
      become: false
      when: not ansible_check_mode
      block:
        - name: Wait until it is ready
          kubernetes.core.k8s_info: {kind: Node, name: "{{ inventory_hostname }}"}
          register: back
          # Until the kubelet reports, the node has the status of its last boot.
          until:
            - back.resources[0].status.nodeInfo.bootID | default('') == boot.content | b64decode | trim
            - back.resources[0].status.conditions | selectattr('type', '==', 'Ready') | map(attribute='status') == ['True']
          retries: 120
          delay: 5
        - name: Uncordon
          kubernetes.core.k8s:
            state: patched
            kind: Node
            name: "{{ inventory_hostname }}"
            definition: {metadata: {annotations: "{{ {mark: none} }}"}, spec: {unschedulable: false}}
          when: is_marked or marking is changed
