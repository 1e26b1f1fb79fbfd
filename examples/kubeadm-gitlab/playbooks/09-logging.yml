- name: Logging
  hosts: manager_nodes[0]
  tasks:
    - name: Needs
      ansible.builtin.import_tasks: tasks/needs.yml
      vars:
        after: [06-minio]
        secrets:
          - {namespace: minio, name: minio-credentials, keys: [rootUser, rootPassword]}
          - {namespace: logging, name: grafana-admin, keys: [admin-user, admin-password]}
    - name: Read Loki's key for MinIO
      kubernetes.core.k8s_info: {kind: Secret, namespace: minio, name: loki-s3}
      register: s3
    - name: Keep it, or make one
      ansible.builtin.set_fact:
        s3_key: >-
          {{ s3.resources[0].data.AWS_SECRET_ACCESS_KEY if s3.resources
             else lookup('password', '/dev/null', chars='ascii_letters,digits', length=32) | b64encode }}
      no_log: true
    - name: Store it
      kubernetes.core.k8s:
        definition:
          apiVersion: v1
          kind: Secret
          metadata: {namespace: "{{ item }}", name: loki-s3}
          data: {AWS_ACCESS_KEY_ID: "{{ 'loki' | b64encode }}", AWS_SECRET_ACCESS_KEY: "{{ s3_key }}"}
      loop: [minio, logging]
    - name: Loki's bucket and user
      kubernetes.core.k8s:
        template: loki-bucket.yml.j2
        wait: true
        wait_condition: {type: Complete}
        wait_timeout: 300
    - name: Charts
      ansible.builtin.include_tasks: tasks/chart.yml
      loop: [loki, alloy, grafana]
      loop_control: {loop_var: chart}
      vars:
        chart_values: "{{ (lookup('template', 'logging.yml.j2') | from_yaml)[chart] }}"
