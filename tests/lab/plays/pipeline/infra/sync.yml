- hosts: all
  gather_facts: false
  tasks:
    - synchronize: {src: sync.yml, dest: copy.yml, archive: false, perms: true}
