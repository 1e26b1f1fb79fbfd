- name: GitLab agent
  hosts: manager_nodes[0]
  vars:
    repository: "{{ gitlab_url }}/api/v4/projects/{{ fleet.project | replace('/', '%2F') }}/repository"
    file: .gitlab/agents/{{ gitlab_agent.name }}/config.yaml
    config: "{{ gitlab_agent.config | to_nice_yaml(indent=2) }}"
    differs: "{{ committed.status == 404 or committed.content != config }}"
  tasks:
    - name: Needs
      ansible.builtin.import_tasks: tasks/needs.yml
      vars:
        after: [07-flux]
        variables: [GITLAB_TOKEN]
        secrets: [{namespace: gitlab-agent, name: gitlab-agent-token, keys: [token]}]
    - name: Compare the agent's config
      ansible.builtin.uri:
        url: "{{ repository }}/files/{{ file | replace('/', '%2F') }}/raw?ref={{ fleet.branch }}"
        headers: {PRIVATE-TOKEN: "{{ gitlab_token }}"}
        return_content: true
        status_code: [200, 404]
      check_mode: false
      register: committed
      # A preview skips the commit, so this task stands for it.
      changed_when: ansible_check_mode and differs
    - name: Commit it
      ansible.builtin.uri:
        url: "{{ repository }}/commits"
        method: POST
        headers: {PRIVATE-TOKEN: "{{ gitlab_token }}"}
        body_format: json
        body:
          branch: "{{ fleet.branch }}"
          commit_message: Configure the agent {{ gitlab_agent.name }}
          actions:
            - action: "{{ 'create' if committed.status == 404 else 'update' }}"
              file_path: "{{ file }}"
              content: "{{ config }}"
        status_code: [201]
      when: differs
      changed_when: true
    - name: Chart
      ansible.builtin.import_tasks: tasks/chart.yml
      vars:
        chart: gitlab-agent
        chart_values:
          config: {kasAddress: "{{ gitlab_agent.kas_address }}", secretName: gitlab-agent-token}
