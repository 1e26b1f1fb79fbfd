- name: Servers
  hosts: server
  become: true
  gather_facts: false
  any_errors_fatal: true
  module_defaults: &cluster
    hostwright.node.rke2:
      servers: "{{ groups.server }}"
      # Nodes join over the inner network, and people come in from outside.
      endpoint: "{{ balancer_inside }}"
      tls_san: ["{{ balancer_outside }}"]
      token: "{{ rke2_token }}"
      version: "{{ rke2_version }}"
  tasks:
    - name: RKE2
      hostwright.node.rke2: "{{ rke2 | combine({'role': 'server'}) }}"
      register: node
    - name: Kubeconfig
      ansible.builtin.copy:
        content: "{{ node.kubeconfig | replace('//' ~ balancer_inside ~ ':', '//' ~ balancer_outside ~ ':') }}"
        dest: "{{ playbook_dir }}/kubeconfig"
        mode: "0600"
      delegate_to: localhost
      become: false
      # Each server has a certificate of its own, so always take the first one's.
      when: inventory_hostname == groups.server[0] and node.kubeconfig is defined
      diff: false

- name: Agents
  hosts: agent
  become: true
  gather_facts: false
  module_defaults: *cluster
  tasks:
    - name: RKE2
      hostwright.node.rke2: "{{ rke2 | combine({'role': 'agent'}) }}"
