# Makes each host a cluster of its own. `containerd`, `kubernetes` and `cluster` are further arguments for the modules.
- hosts: all
  become: true
  gather_facts: false
  vars:
    runtime: "{{ containerd | default({}) }}"
    node: "{{ {'version': '1.34'} | combine(kubernetes | default({})) }}"
    # An inventory's only host takes pods by default.
    untainted: "{{ {'schedulable': true} if groups.all | difference(['localhost']) | length > 1 else {} }}"
    alone: "{{ cluster | default({}) | combine({'control_planes': []}, untainted) }}"
    kubectl: kubectl --kubeconfig /etc/kubernetes/admin.conf
  tasks:
    - hostwright.node.containerd: "{{ runtime }}"
    - {hostwright.node.kubernetes: "{{ node }}", check_mode: true, register: foreseen}
    - {hostwright.node.kubernetes: "{{ node }}", register: first}
    - {hostwright.node.kubernetes: "{{ node }}", register: second}
    - {command: cat /proc/swaps /proc/sys/net/ipv4/ip_forward, register: kernel, changed_when: false}
    - assert:
        that:
          - foreseen is changed and first is changed and second is not changed
          - second.version.startswith(node.version | string)
          - kernel.stdout_lines[1:] == ['1']

    - name: Bad arguments are refused before kubeadm runs
      hostwright.node.kubeadm_init: "{{ alone | combine(item.0) }}"
      loop:
        - [{pod_subnet: 10.96.0.0/16}, overlap]
        - [{version: 1.31.0}, newer than the control plane]
        - [{cert_sans: ["a b"]}, neither a DNS name nor an address]
        - [{advertise_address: 192.0.2.200}, no such address]
        - [{configuration: {kind: Pod}}, whose kind is one of]
        - [{taints: [gpu]}, a taint is]
      register: refused
      ignore_errors: true
    - {assert: {that: item is failed and item.item.1 in item.msg, quiet: true}, loop: "{{ refused.results }}"}
    - {hostwright.node.kubeadm_init: "{{ alone }}", check_mode: true, register: foreseen}
    - {stat: {path: /etc/kubernetes/pki}, register: pki, failed_when: pki.stat.exists}

    - {hostwright.node.kubeadm_init: "{{ alone }}", register: first}
    - {hostwright.node.kubeadm_init: "{{ alone }}", register: second}
    - {command: "{{ kubectl }} get node {{ first.node_name }} -o jsonpath={.spec.taints}", register: taints, changed_when: false}
    - {command: "{{ kubectl }} -n kube-system get secrets -o name", register: secrets, changed_when: false}
    - assert:
        that:
          - foreseen is changed and first is changed and second is not changed
          - (second.kubeconfig | from_yaml).clusters[0].cluster.server == 'https://' ~ second.endpoint
          - "'control-plane' not in taints.stdout and 'bootstrap-token' not in secrets.stdout"

    - {hostwright.node.kubeadm_init: "{{ alone | combine({'renew_within_days': 400}) }}", register: renewed}
    - assert:
        that:
          - renewed.certificates.apiserver > first.certificates.apiserver
          - renewed.certificates['scheduler.conf'] > first.certificates['scheduler.conf']
          - renewed.certificates.ca == first.certificates.ca

    - {hostwright.node.kubernetes: "{{ node | combine({'version': '1.32'}) }}", register: older, ignore_errors: true}
    - {hostwright.node.kubeadm_init: "{{ alone | combine({'pod_subnet': '172.30.0.0/16'}) }}", register: moved, ignore_errors: true}
    - assert:
        that:
          - older is failed and older is not changed and 'is in a cluster' in older.msg
          - moved is failed and 'cannot be changed' in moved.msg
