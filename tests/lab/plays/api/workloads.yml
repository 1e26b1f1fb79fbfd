- name: Workloads
  ignore_errors: true
  vars:
    web: {api_version: apps/v1, kind: Deployment, namespace: default, name: web, wait_sleep: 1}
    pod:
      terminationGracePeriodSeconds: 0
      containers: [{name: main, image: "lab.invalid/busybox:1", command: [sleep, "9999"]}]
    deployment: {spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: "{{ pod }}"}}}
    stuck: {spec: {terminationGracePeriodSeconds: 0, containers: [{name: main, image: "lab.invalid/none:1"}]}}
  block:
    - kubernetes.core.k8s: "{{ item }}"
      register: done
      loop:
        - "{{ web | combine({'definition': deployment, 'wait': true}) }}"
        - "{{ web | combine({'definition': deployment, 'wait': true}) }}"
        - {kind: Pod, namespace: default, name: lone, wait: true, wait_sleep: 1, definition: {metadata: {labels: {app: lone}}, spec: "{{ pod }}"}}
        - {kind: Pod, namespace: default, name: stuck, wait: true, wait_sleep: 1, wait_timeout: 2, definition: "{{ stuck }}"}
        - {kind: Pod, namespace: default, name: stuck, wait: true, wait_sleep: 1, state: absent}
    - import_tasks: record.yml
      vars: {skip: spec generation deletionGracePeriodSeconds}

    - kubernetes.core.k8s_scale: "{{ web | combine(item) }}"
      register: done
      loop:
        - {replicas: 2, wait_timeout: 90}
        - {replicas: 2}
        - {replicas: 3, current_replicas: 1}
        - {replicas: 3, resource_version: "1"}
        - {replicas: 1, wait: false}
        - {replicas: 1, name: none}
    - import_tasks: record.yml
      vars: {skip: template}

    - kubernetes.core.k8s_exec: "{{ {'namespace': 'default', 'pod': 'lone'} | combine(item) }}"
      register: done
      loop:
        - command: echo "one  two" $HOME
        - command: sh -c 'echo out; echo err >&2; exit 3'
        - {command: "true", container: main}
        - {command: "true", pod: none}
    - import_tasks: record.yml

    - kubernetes.core.k8s_taint: "{{ {'name': 'h1'} | combine(item) }}"
      register: done
      loop:
        - taints: [{key: a, value: "1", effect: PreferNoSchedule}, {key: b, effect: PreferNoSchedule}]
        - taints: [{key: a, value: "1", effect: PreferNoSchedule}]
        - taints: [{key: a, value: "2", effect: PreferNoSchedule}]
        - {taints: [{key: b}], state: absent}
        - {taints: [{key: b}], state: absent}
        - {taints: [{key: c, effect: PreferNoSchedule}], replace: true}
        - {taints: [{key: c, effect: PreferNoSchedule}], state: absent}
        - {taints: [{key: c, effect: PreferNoSchedule}], name: none}
    - import_tasks: record.yml
      vars: {skip: metadata status}

    - kubernetes.core.k8s_drain: "{{ {'name': 'h1'} | combine(item) }}"
      register: done
      loop:
        - state: cordon
        - state: cordon
        - state: uncordon
        - state: uncordon
        - pod_selectors: [app=lone]
        - state: uncordon
        - pod_selectors: [k8s-app=kube-proxy]
        - {pod_selectors: [k8s-app=kube-proxy], delete_options: {ignore_daemonsets: true}}
        - {pod_selectors: [app=lone], delete_options: {force: true, wait_timeout: 60, wait_sleep: 1}}
        - pod_selectors: [app=lone]
        - state: uncordon
        - name: none
    - import_tasks: record.yml

    - kubernetes.core.k8s: "{{ web | combine({'state': 'absent', 'wait': true}) }}"
