- name: A repository with two versions of the chart
  shell: |
    mkdir -p /run/charts; cd /run/charts
    helm package /root/api/charts/web; helm package /root/api/charts/web --version 1.1.0; helm repo index .
    systemctl -q is-active charts || systemd-run -u charts python3 -m http.server -d /run/charts -b 127.0.0.1 8000
    until curl -s http://127.0.0.1:8000; do sleep 0.1; done

- name: Releases
  ignore_errors: true
  vars:
    release: {name: one, namespace: apps, chart_ref: lab/web}
    skip: stdout stdout_lines stderr stderr_lines command repo_name repo_url
  block:
    - kubernetes.core.helm_repository: "{{ item }}"
      register: done
      loop:
        - {name: lab, repo_url: "http://127.0.0.1:8000"}
        - {name: lab, repo_url: "http://127.0.0.1:8000"}
        - {name: lab, repo_url: "http://localhost:8000"}
        - {name: second, repo_url: "http://127.0.0.1:8000"}
        - {name: second, repo_url: "http://localhost:8000", force_update: true}
        - {name: second, state: absent}
        - {name: second, state: absent}
        - {name: dead, repo_url: "http://127.0.0.1:8000/nothing"}
    - import_tasks: record.yml

    - kubernetes.core.helm: "{{ release | combine(item) }}"
      register: done
      loop:
        - {chart_version: 1.0.0}
        - {chart_version: 1.0.0, create_namespace: true}
        - {chart_version: 1.0.0, create_namespace: true}
        - {update_repo_cache: true, wait: true}
        - {values: {colour: red, size: 2}}
        - {values: {size: 2, colour: red}}
        - {values: {size: 3}, values_files: [/root/api/values.yml]}
        - {set_values: [{value: size=7}, {value: colour=1, value_type: string}]}
        - {values: {word: other}, reuse_values: true, reset_values: false}
        - {atomic: true, timeout: 60s, history_max: 3}
        - {values: {size: 4}, wait: true, wait_for_jobs: true, cleanup_on_fail: true}
        - {cleanup_on_fail: true, replace: true}
        - {force: true, server_side: auto}
        - {force_conflicts: true, server_side: false}
        - {context: any, ca_cert: /etc/kubernetes/pki/ca.crt}
        - {chart_ref: web, chart_repo_url: "http://127.0.0.1:8000"}
        - {chart_ref: lab/none}
        - {name: two, chart_ref: /root/api/charts/web}
        - {name: two, chart_ref: /root/api/charts/web}
        - {name: two, state: absent}
        - {name: two, state: absent}
    - import_tasks: record.yml

    - kubernetes.core.helm: "{{ release | combine(item) }}"
      check_mode: true
      register: done
      loop: [{}, {values: {size: 9}}, {name: foreseen}, {state: absent}]
    - import_tasks: record.yml

    - kubernetes.core.helm_info: "{{ {'name': 'one', 'namespace': 'apps'} | combine(item) }}"
      register: done
      loop: [{}, {get_all_values: true}, {release_state: [failed]}, {name: foreseen}]
    - import_tasks: record.yml

    - kubernetes.core.helm_template: "{{ {'chart_ref': 'lab/web'} | combine(item) }}"
      changed_when: false   # in Ansible it always changes
      register: done
      loop:
        - {}
        - {name: three, chart_version: 1.0.0, values: {size: 2}, set_values: [{value: bare=true}], show_only: [templates/objects.yaml]}
        - {values_files: [/root/api/values.yml], output_dir: /srv/rendered}
    - import_tasks: record.yml
      vars: {skip: stdout stderr stderr_lines command changed}

    - kubernetes.core.helm_plugin: "{{ item }}"
      register: done
      loop:
        - {plugin_path: /root/api/plugin}
        - {plugin_path: /root/api/plugin}
        - {plugin_name: greet, plugin_path: /root/api/plugin}
        - {plugin_name: greet, state: absent}
        - {plugin_name: greet, state: absent}
    - import_tasks: record.yml

    - kubernetes.core.helm: {name: one, namespace: apps, state: absent, wait: true}
    - kubernetes.core.helm_repository: {name: lab, state: absent}
    - kubernetes.core.k8s: {kind: Namespace, name: apps, state: absent, wait: true, wait_sleep: 1}
