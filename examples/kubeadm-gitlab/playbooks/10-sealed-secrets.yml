- name: Sealed Secrets
  hosts: manager_nodes
  tasks:
    - name: Needs
      ansible.builtin.import_tasks: tasks/needs.yml
      vars: {after: [02-control-plane]}
    - name: Program
      ansible.builtin.import_tasks: tasks/program.yml
      vars: {program: kubeseal}
    - name: Chart
      ansible.builtin.import_tasks: tasks/chart.yml
      vars:
        chart: sealed-secrets
        # Where kubeseal looks by default.
        chart_values: {fullnameOverride: sealed-secrets-controller}
