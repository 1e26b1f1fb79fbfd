# The cluster modules on a single node. `answers.txt` is what Ansible's kubernetes.core 6.6 left in /srv/results.
- hosts: h1
  gather_facts: false
  tasks:
    - copy: {src: "{{ item }}", dest: /root/api/, mode: preserve}
      loop: [steady.py, files/, charts]
      tags: setup
    # Helm 3 would take a folder of this name for the repository's chart.
    - file: {path: /root/web, state: absent}
      tags: setup
    - import_tasks: objects.yml
      tags: objects
    - import_tasks: workloads.yml
      tags: workloads
    - import_tasks: releases.yml
      tags: releases
