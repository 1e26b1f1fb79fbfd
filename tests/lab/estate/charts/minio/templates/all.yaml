# The real MinIO, with no volume.
apiVersion: v1
kind: Service
metadata: {name: minio}
spec: {selector: {app: minio}, ports: [{port: 9000}]}
---
apiVersion: v1
kind: Pod
metadata: {name: minio, labels: {app: minio}}
spec:
  enableServiceLinks: false
  volumes: [{name: data, emptyDir: {medium: Memory}}]
  containers:
    - name: minio
      image: quay.io/minio/minio:lab
      command: [sh, -ec, "mkdir -p {{ range .Values.buckets }}/data/{{ .name }} {{ end }}; exec minio server /data"]
      volumeMounts: [{name: data, mountPath: /data}]
      readinessProbe: {tcpSocket: {port: 9000}, periodSeconds: 2}
      env:
        - {name: MINIO_UPDATE, value: "off"}
        - {name: MINIO_ROOT_USER, valueFrom: {secretKeyRef: {name: {{ .Values.existingSecret }}, key: rootUser}}}
        - {name: MINIO_ROOT_PASSWORD, valueFrom: {secretKeyRef: {name: {{ .Values.existingSecret }}, key: rootPassword}}}
