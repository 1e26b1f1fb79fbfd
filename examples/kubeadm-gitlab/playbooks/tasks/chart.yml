# Installs `chart`, from the table `charts`, with `chart_values`.
- name: Chart {{ chart }}
  kubernetes.core.helm:
    name: "{{ chart }}"
    chart_ref: "{{ chart }}"
    chart_repo_url: "{{ charts[chart].from }}"
    chart_version: "{{ charts[chart].version }}"
    namespace: "{{ charts[chart].namespace }}"
    create_namespace: true
    values: "{{ chart_values }}"
    wait: true
    timeout: 10m
  delegate_to: "{{ manager }}"
  become: false
  run_once: true
