# Stops the whole run unless all of these are there, and names each that is not.
#   after      earlier playbooks, known by what they leave behind
#   secrets    each with `namespace`, `name` and the `keys` that it must have
#   variables  of the environment
- name: Check what this playbook needs
  delegate_to: "{{ manager }}"
  become: false
  any_errors_fatal: true
  vars:
    files:
      01-manager: /usr/local/bin/helm
      02-control-plane: ~/.kube/config
    objects:
      03-workers:
        kind: Node
        name: "{{ inventory_hostname if 'workers' in group_names else (groups.workers + groups.control_plane)[0] }}"
      04-longhorn: {kind: StorageClass, name: longhorn}
      06-minio: {kind: Service, namespace: minio, name: minio}
      07-flux: {kind: Deployment, namespace: flux-system, name: source-controller}
  block:
    - name: Look on the manager
      ansible.builtin.stat: {path: "{{ files[item] }}", get_checksum: false}
      loop: "{{ files | list if after != ['01-manager'] else after }}"
      register: on_manager
    - name: Require the manager's tools
      ansible.builtin.assert:
        that: missing | length == 0
        fail_msg: "Run these playbooks first: {{ missing | join(', ') }}"
        quiet: true
      vars:
        missing: "{{ on_manager.results | rejectattr('stat.exists') | map(attribute='item') }}"
    - name: Look for earlier playbooks' work
      kubernetes.core.k8s_info:
        kind: "{{ objects[item].kind }}"
        namespace: "{{ objects[item].namespace | default(omit) }}"
        name: "{{ objects[item].name }}"
      loop: "{{ after | select('in', objects) }}"
      register: earlier
    - name: Look for Secrets
      kubernetes.core.k8s_info: {kind: Secret, namespace: "{{ item.namespace }}", name: "{{ item.name }}"}
      loop: "{{ secrets | default([]) }}"
      register: stored
    - name: Require them
      ansible.builtin.assert:
        that: missing is falsy
        fail_msg: "{{ missing | trim }}"
        quiet: true
      vars:
        missing: >-
          {% for one in earlier.results if not one.resources %}Run {{ one.item }} first. {% endfor %}
          {%- for name in variables | default([]) if not lookup('env', name) %}Set {{ name }}. {% endfor %}
          {%- for one in stored.results if one.item['keys'] | difference(one.resources[0].data | default({})) -%}
          Make the Secret {{ one.item.namespace }}/{{ one.item.name }}, with {{ one.item['keys'] | join(' and ') }}.
          {% endfor %}
