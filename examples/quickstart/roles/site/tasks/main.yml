- name: Make the folders
  ansible.builtin.file:
    path: "{{ item }}"
    state: directory
    mode: "0700"
  loop:
    - "{{ scratch }}"
    - "{{ scratch }}/public"

- name: Write the pages
  ansible.builtin.template:
    src: page.html.j2
    dest: "{{ scratch }}/public/{{ item }}.html"
    mode: "0644"
  loop: "{{ pages }}"
  notify: Rebuild the list of pages

- name: Set each option
  ansible.builtin.lineinfile:
    path: "{{ scratch }}/site.conf"
    regexp: "^{{ item.key }} ="
    line: "{{ item.key }} = {{ item.value }}"
    create: true
    mode: "0600"
  loop: "{{ settings | dict2items }}"
  loop_control:
    label: "{{ item.key }}"
