- name: Objects
  ignore_errors: true
  module_defaults:
    group/kubernetes.core.k8s: {kubeconfig: /etc/kubernetes/admin.conf}
  vars:
    map: {kind: ConfigMap, namespace: shop, name: a}
    widget: {api_version: example.org/v1, kind: Widget, namespace: shop, name: w}
    service: {kind: Service, namespace: shop, name: web}
    server: {kind: ConfigMap, namespace: shop, name: served, apply: true}
  block:
    - kubernetes.core.k8s: "{{ item }}"
      register: done
      loop:
        - {kind: Namespace, name: shop}
        - {kind: Namespace, name: shop}
        - "{{ map | combine({'definition': {'data': {'a': '1', 'b': '2'}}}) }}"
        - "{{ map | combine({'definition': {'data': {'a': '1'}}}) }}"
        - "{{ map | combine({'definition': {'data': {'a': '3', 'b': none}}}) }}"
        - "{{ map | combine({'definition': {'data': {'c': '4'}}, 'force': true}) }}"
        - "{{ map | combine({'definition': {'data': {'c': '4'}}, 'force': true}) }}"
        - "{{ map | combine({'definition': {'data': {'d': '5'}}, 'state': 'patched', 'hidden_fields': ['data.c']}) }}"
        - {kind: ConfigMap, namespace: shop, name: none, state: patched}
        - {kind: ConfigMap, namespace: shop, name: none, state: absent}
        - {kind: configmaps, namespace: shop, name: plural}
        - {kind: cm, namespace: shop, name: short}
        - {kind: ConfigMap, namespace: shop, generate_name: made-}
        - {kind: ConfigMap, namespace: shop, name: hashed, append_hash: true, definition: {data: {b: "<é>", a: "1"}}}
        - {kind: Secret, namespace: shop, name: hashed, append_hash: true, definition: {type: Opaque, data: {a: MQ==}}}
        - {name: ignored, namespace: ignored, definition: {kind: ConfigMap, metadata: {name: own, namespace: shop}}}
        - {namespace: shop, definition: "kind: ConfigMap\nmetadata: {name: t1}\n---\nkind: ConfigMap\nmetadata: {name: t2}\n"}
        - {namespace: shop, definition: [{kind: ConfigMap, metadata: {name: t1}}, "{kind: ConfigMap, metadata: {name: t3}}"]}
        - {namespace: shop, definition: {apiVersion: v1, kind: ConfigMapList, items: [{metadata: {name: t4}}]}}
        - {definition: {apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: t5, namespace: shop}}]}}
        - {namespace: shop, src: /root/api/bundle.yml, label_selectors: ["tier in (web, db)"]}
        - {namespace: shop, src: /root/api/bundle.yml}
        - {namespace: shop, src: /root/api/bundle.yml, state: absent, wait: true}
        - {namespace: shop, template: settings.yml.j2}
        - {namespace: shop, template: [settings.yml.j2, {path: other.yml.j2, variable_start_string: "<<", variable_end_string: ">>"}]}
        - {namespace: shop, definition: {kind: Secret, metadata: {name: s}, stringData: {word: swordfish}}}
        - {namespace: shop, definition: {kind: Secret, metadata: {name: s}, stringData: {word: swordfish}}}
        - {src: /root/api/widgets.yml, wait: true, wait_sleep: 1, wait_condition: {type: Established}}
        - "{{ widget | combine({'definition': {'spec': {'sizes': [1, 2], 'on': true}}}) }}"
        - "{{ widget | combine({'definition': {'spec': {'sizes': [3]}}}) }}"
        - "{{ service | combine({'definition': {'spec': {'ports': [{'name': 'a', 'port': 1}]}}, 'apply': true}) }}"
        - "{{ service | combine({'definition': {'spec': {'ports': [{'name': 'a', 'port': 1}]}}, 'apply': true}) }}"
        - "{{ service | combine({'definition': {'spec': {'ports': [{'name': 'b', 'port': 2}]}}, 'apply': true}) }}"
        - "{{ service | combine({'definition': {'spec': {'ports': [{'name': 'c', 'port': 3}]}}}) }}"
        - "{{ service | combine({'definition': {'spec': {'ports': [{'name': 'd', 'port': 4}]}}, 'merge_type': 'merge'}) }}"
        - "{{ server | combine({'definition': {'data': {'a': '1', 'b': '2'}}, 'server_side_apply': {'field_manager': 'one'}}) }}"
        - "{{ server | combine({'definition': {'data': {'a': '1', 'b': '2'}}, 'server_side_apply': {'field_manager': 'one'}}) }}"
        - "{{ server | combine({'definition': {'data': {'a': '1'}}, 'server_side_apply': {'field_manager': 'one'}}) }}"
        - "{{ server | combine({'definition': {'data': {'a': '2'}}, 'server_side_apply': {'field_manager': 'two'}}) }}"
        - "{{ server | combine({'definition': {'data': {'a': '2'}}, 'server_side_apply': {'field_manager': 'two', 'force_conflicts': true}}) }}"
        - {kind: ConfigMap, namespace: nowhere, name: a}
        - {kind: ConfigMap, name: lost}
        - {kind: Nothing, namespace: shop, name: a}
        - {kind: ConfigMap, namespace: shop, name: Not Valid}
        - {kind: ConfigMap, namespace: shop, name: t5, state: absent}
        - {kind: ConfigMap, namespace: shop, name: t4, state: absent, delete_options: {preconditions: {uid: other}}}
        - {kind: ConfigMap, namespace: shop, state: absent}
        - {namespace: shop, definition: [{kind: ConfigMap, metadata: {name: x1, labels: {x: y}}}, {kind: ConfigMap, metadata: {name: x2, labels: {x: y}}}]}
        - {kind: ConfigMap, namespace: shop, state: absent, label_selectors: [x=y]}
        - {kind: ConfigMap, namespace: shop, state: absent, label_selectors: [x=y]}
        - {kind: Secret, namespace: shop, state: absent, delete_all: true}
    - import_tasks: record.yml

    - kubernetes.core.k8s:
        namespace: shop
        continue_on_error: true
        definition: "{{ item }}"
      register: done
      loop: [[{kind: ConfigMap, metadata: {name: Not Valid}}, {kind: ConfigMap, metadata: {name: after}}]]
    - import_tasks: record.yml
      vars: {skip: msg}

    - kubernetes.core.k8s: "{{ item }}"
      check_mode: true
      register: done
      loop:
        - {kind: ConfigMap, namespace: shop, name: foreseen}
        - "{{ map | combine({'definition': {'data': {'c': '4'}}}) }}"
        - "{{ map | combine({'definition': {'data': {'c': '5'}}}) }}"
        - "{{ map | combine({'state': 'absent'}) }}"
        - "{{ server | combine({'definition': {'data': {'a': '3'}}, 'server_side_apply': {'field_manager': 'two'}}) }}"
    - import_tasks: record.yml

    - kubernetes.core.k8s_json_patch: "{{ map | combine(item) }}"
      register: done
      loop:
        - patch: [{op: add, path: /data/e, value: "6"}]
        - patch: [{op: replace, path: /data/e, value: "6"}]
        - {patch: [{op: remove, path: /data/e}], wait: true}
        - patch: [{op: remove, path: /data/e}]
        - {patch: [{op: remove, path: /data/e}], name: none}
    - import_tasks: record.yml

    - kubernetes.core.k8s_info: "{{ item }}"
      register: done
      loop:
        - "{{ map }}"
        - "{{ map | combine({'hidden_fields': ['data', 'metadata[name]']}) }}"
        - "{{ service | combine({'hidden_fields': ['spec.ports[0].name']}) }}"
        - {kind: ConfigMap, namespace: shop, name: none}
        - {kind: ConfigMap, namespace: shop, name: foreseen}
        - {kind: ConfigMap, namespace: shop, name: none, wait: true, wait_timeout: 1, wait_sleep: 1}
        - {kind: ConfigMap, namespace: shop, label_selectors: [x=y], wait: true, wait_timeout: 1, wait_sleep: 1}
        - {kind: ConfigMap, field_selectors: [metadata.name=t1]}
        - {kind: ConfigMap, name: t1}
        - {kind: namespace, label_selectors: [kubernetes.io/metadata.name=shop, "!other"]}
        - {kind: Widget, api_version: example.org/v1}
        - {kind: Widget}
        - {kind: Deployment, namespace: shop}
        - {kind: Deployment, api_version: apps/v9, namespace: shop}
        - {kind: Nothing}
        - "{{ map | combine({'metadata_only': true}) }}"
        - {kind: ConfigMap, field_selectors: [metadata.name=t1], metadata_only: true}
        - {kind: ConfigMap, namespace: shop, name: none, metadata_only: true}
    - import_tasks: record.yml
      vars: {skip: msg}

    - kubernetes.core.k8s_cluster_info:
      register: cluster
    - debug:
        msg: "{{ [cluster.apis[item.0][item.1], cluster.version.server.kubernetes.gitVersion, cluster.connection.host, cluster.connection.verify_ssl, cluster.connection | sort, cluster.version | sort] }}"
      register: done
      loop: [[v1, Pod], [apps/v1, Deployment], [example.org/v1, Widget]]
    - import_tasks: record.yml

    - kubernetes.core.k8s: "{{ item }}"
      register: done
      loop:
        - {src: /root/api/widgets.yml, state: absent, wait: true, wait_sleep: 1}
        - {kind: Namespace, name: shop, state: absent, wait: true, wait_sleep: 1}
    - import_tasks: record.yml
