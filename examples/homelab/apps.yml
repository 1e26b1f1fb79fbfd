# Talos brings its own Flannel, so there is no pod network to install.
- name: MetalLB, Traefik and Argo CD
  hosts: localhost
  gather_facts: false
  module_defaults:
    group/kubernetes.core.k8s: {kubeconfig: "{{ kubeconfig }}"}
  tasks:
    - name: MetalLB's namespace, whose speakers need the host's network
      kubernetes.core.k8s:
        definition:
          apiVersion: v1
          kind: Namespace
          metadata: {name: metallb-system, labels: {pod-security.kubernetes.io/enforce: privileged}}
    - name: MetalLB
      ansible.builtin.import_tasks: chart.yml
      # Every node is a control plane here, which it would leave out.
      vars: {chart: metallb, chart_values: {speaker: {ignoreExcludeLB: true}}}
    # MetalLB's webhook rejects these until it is up, and the module waits for that.
    - name: Its addresses
      kubernetes.core.k8s:
        namespace: metallb-system
        definition:
          - {apiVersion: metallb.io/v1beta1, kind: IPAddressPool, metadata: {name: lan}, spec: {addresses: ["{{ balancer_range }}"]}}
          - {apiVersion: metallb.io/v1beta1, kind: L2Advertisement, metadata: {name: lan}, spec: {ipAddressPools: [lan]}}
    - name: Traefik
      ansible.builtin.import_tasks: chart.yml
      vars:
        chart: traefik
        chart_values: {service: {annotations: {metallb.io/loadBalancerIPs: "{{ ingress_address }}"}}}
    - name: Argo CD
      ansible.builtin.import_tasks: chart.yml
      vars:
        chart: argo-cd
        chart_values:
          global: {domain: "argocd.apps.{{ domain }}"}
          configs: {params: {server.insecure: true}}
          server: {ingress: {enabled: true}}
    - name: Hand the rest to Argo CD
      kubernetes.core.k8s:
        namespace: argocd
        definition:
          - apiVersion: v1
            kind: Secret
            metadata: {name: apps, labels: {argocd.argoproj.io/secret-type: repository}}
            stringData: {url: "{{ apps_repository }}", username: argocd, password: "{{ apps_token }}"}
          - apiVersion: argoproj.io/v1alpha1
            kind: Application
            metadata: {name: apps}
            spec:
              project: default
              source: {repoURL: "{{ apps_repository }}", path: .}
              destination: {server: "https://kubernetes.default.svc", namespace: argocd}
              syncPolicy: {automated: {selfHeal: true}}
