- name: GPUs
  hosts: gpu_workers
  become: true
  tasks:
    - name: Needs
      ansible.builtin.import_tasks: tasks/needs.yml
      vars: {after: [03-workers]}
    # It fails, with nothing changed, unless nvidia-smi works. Install the driver by hand.
    - name: Toolkit and runtime
      hostwright.node.nvidia_runtime: "{{ nvidia_runtime }}"
    - name: Label
      kubernetes.core.k8s:
        state: patched
        kind: Node
        name: "{{ inventory_hostname }}"
        definition: {metadata: {labels: {gpu: nvidia}}}
      delegate_to: "{{ manager }}"
      become: false
    - name: Chart
      ansible.builtin.import_tasks: tasks/chart.yml
      vars:
        chart: nvidia-device-plugin
        chart_values:
          # In place of the chart's own terms, which want Node Feature Discovery.
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms: [{matchExpressions: [{key: gpu, operator: In, values: [nvidia]}]}]
