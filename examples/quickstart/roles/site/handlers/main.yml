- name: Rebuild the list of pages
  ansible.builtin.shell:
    cmd: ls public > pages.txt
    chdir: "{{ scratch }}"
