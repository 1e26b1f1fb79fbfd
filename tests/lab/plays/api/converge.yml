# The cluster modules that are states. The test makes what they start from.
- hosts: all
  gather_facts: false
  tasks:
    - name: Create an object
      kubernetes.core.k8s: {kind: ConfigMap, namespace: default, name: new, definition: {data: {a: "1"}}}
    - name: Change an object
      kubernetes.core.k8s: {kind: ConfigMap, namespace: default, name: changed, definition: {data: {a: "2"}}}
    - name: Delete an object
      kubernetes.core.k8s: {kind: ConfigMap, namespace: default, name: deleted, state: absent}
    - name: Patch an object
      kubernetes.core.k8s_json_patch:
        {kind: ConfigMap, namespace: default, name: patched, patch: [{op: replace, path: /data/a, value: "2"}]}
    - name: Scale a workload
      kubernetes.core.k8s_scale:
        {api_version: apps/v1, kind: Deployment, namespace: default, name: web, replicas: 1, wait: false}
    - name: Add a repository
      kubernetes.core.helm_repository: {name: lab, repo_url: "http://127.0.0.1:8000"}
    - name: Install a plugin
      kubernetes.core.helm_plugin: {plugin_path: /root/plugin}
    - name: Render a chart
      kubernetes.core.helm_template: {chart_ref: /root/web, output_dir: /srv/rendered}
    - name: Install a release
      kubernetes.core.helm: {name: one, namespace: default, chart_ref: /root/web}
    - name: Taint the node
      kubernetes.core.k8s_taint: {name: h1, taints: [{key: a, value: "1", effect: PreferNoSchedule}]}
    - name: Cordon the node
      kubernetes.core.k8s_drain: {name: h1, state: cordon}
