- name: Flux
  hosts: manager_nodes[0]
  tasks:
    - name: Needs
      ansible.builtin.import_tasks: tasks/needs.yml
      vars: {after: [03-workers], variables: [GITLAB_TOKEN]}
    - name: Program
      ansible.builtin.import_tasks: tasks/program.yml
      vars: {program: flux}
    - name: Bootstrap
      hostwright.node.flux_bootstrap:
        provider: gitlab
        url: "{{ gitlab_url }}/{{ fleet.project }}"
        branch: "{{ fleet.branch }}"
        path: "{{ fleet.path }}"
        token: "{{ gitlab_token }}"
