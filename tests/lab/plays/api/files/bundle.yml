# Comments and empty documents are passed over.
---
---
apiVersion: v1
kind: ConfigMap
metadata: {name: filed, labels: {tier: web}}
data:
  text: |
    two
    lines
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: filed}
