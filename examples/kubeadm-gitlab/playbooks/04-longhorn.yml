- name: Longhorn
  hosts: workers
  become: true
  tasks:
    - name: Needs
      ansible.builtin.import_tasks: tasks/needs.yml
      vars: {after: [03-workers]}
    - name: Firewall
      hostwright.node.firewall_zone: {name: internal, presets: [longhorn]}
    - name: Packages, kernel modules and the SELinux rule
      hostwright.node.longhorn_prerequisites: "{{ longhorn_prerequisites | combine({'disks': longhorn_disks}) }}"
      register: node
    - name: Disks
      hostwright.node.disk: "{{ item }}"
      loop: "{{ longhorn_disks }}"
    - name: Announce the disks
      kubernetes.core.k8s:
        state: patched
        kind: Node
        name: "{{ inventory_hostname }}"
        definition:
          metadata: {labels: "{{ node.labels }}", annotations: "{{ node.annotations }}"}
      delegate_to: "{{ manager }}"
      become: false
      when: longhorn_disks | length > 0
    - name: Chart
      ansible.builtin.import_tasks: tasks/chart.yml
      vars:
        chart: longhorn
        chart_values:
          persistence: {defaultClassReplicaCount: 1}
          defaultSettings:
            # Or else GPU workers would offer their system disks.
            createDefaultDiskLabeledNodes: true
            defaultReplicaCount: 1
            storageMinimalAvailablePercentage: 10
            storageOverProvisioningPercentage: 100

    # Longhorn reads the announcement only while a node has no disks.
    - name: Disks that came later
      delegate_to: "{{ manager }}"
      become: false
      when: longhorn_disks | length > 0
      vars:
        known: "{{ (live.resources[0].spec.disks | default({})).values() | map(attribute='path') }}"
      block:
        - name: Read Longhorn's node
          kubernetes.core.k8s_info:
            api_version: longhorn.io/v1beta2
            kind: Node
            namespace: longhorn-system
            name: "{{ inventory_hostname }}"
          register: live
          until: ansible_check_mode or live.resources[0].spec.disks | default({}) | length > 0
          retries: 60
          delay: 2
        - name: Add the disks that it lacks
          kubernetes.core.k8s:
            state: patched
            api_version: longhorn.io/v1beta2
            kind: Node
            namespace: longhorn-system
            name: "{{ inventory_hostname }}"
            definition:
              spec:
                disks: "{{ {'disk' ~ item.path | replace('/', '-'): item | combine({'diskType': 'filesystem'})} }}"
          loop: "{{ node.annotations['node.longhorn.io/default-disks-config'] | default('[]') | from_json }}"
          when: known | length > 0 and item.path not in known | map('regex_replace', '/$', '')
