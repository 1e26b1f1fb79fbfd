# A service that an upgrade must keep answering.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      # httpd ignores SIGTERM, so it serves this much longer, while the nodes learn that it is leaving.
      terminationGracePeriodSeconds: 8
      containers:
        - name: main
          image: registry.k8s.io/busybox:1
          command: [httpd, -f, -h, /etc]
          readinessProbe: {httpGet: {path: /hostname, port: 80}, periodSeconds: 2, timeoutSeconds: 20}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {type: NodePort, selector: {app: web}, ports: [{port: 80, nodePort: 30080}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}
