# controllers.py makes the Nodes.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: nodes.longhorn.io}
spec:
  group: longhorn.io
  scope: Namespaced
  names: {kind: Node, plural: nodes}
  versions:
    - name: v1beta2
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: longhorn}
provisioner: driver.longhorn.io
parameters: {numberOfReplicas: {{ quote .Values.persistence.defaultClassReplicaCount }}}
---
apiVersion: v1
kind: Service
metadata: {name: longhorn-frontend}
spec: {selector: {app: longhorn-ui}, ports: [{port: 80, targetPort: 9090}]}
---
apiVersion: v1
kind: Pod
metadata: {name: longhorn-ui, labels: {app: longhorn-ui}}
spec:
  containers: [{name: ui, image: "registry.k8s.io/busybox:1", command: [httpd, -f, -p, "9090", -h, /etc]}]
