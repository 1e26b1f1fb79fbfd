# The real Traefik.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: traefik}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: default, namespace: {{ .Release.Namespace }}}]
---
apiVersion: apps/v1
kind: {{ .Values.deployment.kind }}
metadata: {name: traefik}
spec:
  selector: {matchLabels: {app: traefik}}
  updateStrategy: {{ toJson .Values.updateStrategy }}
  template:
    metadata: {labels: {app: traefik}}
    spec:
      containers:
        - name: traefik
          image: docker.io/library/traefik:lab
          command:
            - traefik
            - --global.checkNewVersion=false
            - --providers.kubernetescrd.allowCrossNamespace={{ .Values.providers.kubernetesCRD.allowCrossNamespace }}
            {{- range $name, $port := .Values.ports }}
            - --entryPoints.{{ $name }}.address=:{{ $port.port }}
            {{- end }}
          ports:
            {{- range $name, $port := .Values.ports }}
            - {name: {{ $name }}, containerPort: {{ $port.port }}, hostPort: {{ $port.hostPort }}}
            {{- end }}
{{- range .Values.extraObjects }}
---
{{ toYaml . }}
{{- end }}
