- name: Chart {{ chart }}
  kubernetes.core.helm:
    kubeconfig: "{{ kubeconfig }}"
    name: "{{ chart }}"
    chart_ref: "{{ chart }}"
    chart_repo_url: "{{ charts[chart].from }}"
    chart_version: "{{ charts[chart].version }}"
    namespace: "{{ charts[chart].namespace }}"
    create_namespace: true
    values: "{{ chart_values }}"
