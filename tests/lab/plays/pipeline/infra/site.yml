- hosts: all
  gather_facts: false
  become: true
  tasks:
    - file: {path: /srv/site, state: directory}
    - copy: {content: "{{ greeting }} {{ ansible_become_password }}\n", dest: /srv/site/greeting}
