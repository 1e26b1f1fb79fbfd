# Stands in for the Dashboard's manifest: its namespace, and the Secret that the Dashboard fills in.
apiVersion: v1
kind: Namespace
metadata: {name: kubernetes-dashboard}
---
apiVersion: v1
kind: Secret
metadata: {name: kubernetes-dashboard-csrf, namespace: kubernetes-dashboard}
data:
  csrf: ""
