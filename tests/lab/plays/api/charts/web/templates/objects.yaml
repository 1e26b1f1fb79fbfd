apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Values.name | default .Release.Name }}
data:
  colour: {{ .Values.colour | quote }}
  size: {{ .Values.size | quote }}
{{- if not .Values.bare }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData:
  word: {{ .Values.word | quote }}
{{- end }}
