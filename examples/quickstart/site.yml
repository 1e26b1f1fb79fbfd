# Sets up a small web site in a scratch folder on this machine. It needs no root and no inventory.
# Run it twice: the second run changes nothing. Then try it with `-e title=Other --check --diff`.
- name: Quickstart
  hosts: localhost
  vars:
    scratch: "{{ lookup('env', 'TMPDIR') | default('/tmp', true) }}/hostwright-quickstart-{{ ansible_facts.user_uid }}"
  roles:
    - site
  post_tasks:
    - name: Say where to look
      ansible.builtin.debug:
        msg: The site is in {{ scratch }}
