# The worst case for a history: every task changes thousands of paths, and does little else.
- hosts: all
  become: true
  gather_facts: false
  tasks:
    - name: Pack the host's own documents
      ansible.builtin.command: tar -C /usr -cf /root/share.tar share
    - name: Make the folder
      ansible.builtin.file: {path: /srv/tree, state: directory}
    - name: Unpack them
      ansible.builtin.unarchive: {src: /root/share.tar, dest: /srv/tree, remote_src: true}
    - name: Give them away
      ansible.builtin.file: {path: /srv/tree, recurse: true, owner: ops}
    - name: Delete them
      ansible.builtin.file: {path: /srv/tree, state: absent}
