# Run by Ansible and by hostwright, which must write the same file.
- hosts: localhost
  gather_facts: false
  vars:
    sops_age_keyfile: first.txt
  tasks:
    - community.sops.load_vars: {file: app.yml, name: loaded}
    - set_fact:
        answers:
          variables: {db: "{{ db }}", templated: "{{ templated }}", words: "{{ words }}", numbers: "{{ numbers }}"}
          merged: ["{{ derived }}", "{{ empty }}", "{{ indented }}", "{{ escapes }}", "{{ when | string }}"]
          loaded: "{{ loaded.templated }}"
          file: "{{ lookup('community.sops.sops', 'app.yml') }}"
          part: "{{ lookup('community.sops.sops', 'app.yml', extract='[\"db\"]', output_type='json') }}"
          filter: "{{ lookup('file', 'app.yml') | community.sops.decrypt }}"
          field: "{{ lookup('community.hashi_vault.hashi_vault', 'secret/data/app:password') }}"
          whole: "{{ lookup('community.hashi_vault.hashi_vault', 'secret=kv/plain return_format=dict') }}"
          values: "{{ query('community.hashi_vault.hashi_vault', 'secret/data/app return_format=values') }}"
          kv1: "{{ lookup('community.hashi_vault.vault_kv1_get', 'plain') }}"
          kv2: "{{ lookup('community.hashi_vault.vault_kv2_get', 'app', version=1) }}"
          read: "{{ lookup('community.hashi_vault.vault_read', 'secret/data/app') }}"
          approle: >-
            {{ lookup('community.hashi_vault.vault_kv2_get', 'app', auth_method='approle', role_id='deploy',
                      secret_id='canary-secret-id').secret }}
          jwt: "{{ lookup('community.hashi_vault.vault_kv2_get', 'app', auth_method='jwt', role_id='ci').secret }}"
          userpass: >-
            {{ lookup('community.hashi_vault.vault_kv2_get', 'app', auth_method='userpass', username='ops',
                      password='canary-password').secret }}
    - copy: {content: "{{ answers | to_nice_json }}\n", dest: "{{ out }}"}
