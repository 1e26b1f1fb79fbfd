- name: MinIO
  hosts: manager_nodes[0]
  tasks:
    - name: Needs
      ansible.builtin.import_tasks: tasks/needs.yml
      vars:
        after: [04-longhorn]
        secrets: [{namespace: minio, name: minio-credentials, keys: [rootUser, rootPassword]}]
    - name: A class of volumes that outlive their claims
      kubernetes.core.k8s:
        definition:
          apiVersion: storage.k8s.io/v1
          kind: StorageClass
          metadata: {name: longhorn-retain}
          provisioner: driver.longhorn.io
          reclaimPolicy: Retain
          allowVolumeExpansion: true
          parameters: {numberOfReplicas: "1"}
    - name: Chart
      ansible.builtin.import_tasks: tasks/chart.yml
      vars:
        chart: minio
        chart_values:
          mode: standalone
          existingSecret: minio-credentials
          persistence: {storageClass: longhorn-retain, size: "{{ minio_size }}"}
          resources: {requests: {memory: 1Gi}}
          buckets: "{{ minio_buckets | map('community.general.dict_kv', 'name') | map('combine', {'policy': 'none'}) }}"
          # The chart's default is an administrator with a well-known password.
          users: []
