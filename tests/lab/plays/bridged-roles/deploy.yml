# ansistrano's role, unchanged. The second run finds the first release, and removes it.
- hosts: all
  vars:
    ansistrano_deploy_from: "{{ playbook_dir }}/application/"
    ansistrano_deploy_to: /srv/application
    ansistrano_shared_paths: [logs]
    ansistrano_keep_releases: 1
    ansistrano_allow_anonymous_stats: false
    ansistrano_release_version: "{{ 'second' if earlier.stat.exists else 'first' }}"
  pre_tasks:
    - apt: {name: rsync}
    - stat: {path: /srv/application/current}
      register: earlier
  roles: [deploy]
