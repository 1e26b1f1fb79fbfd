# Installs `program`, from the table `programs`.
- name: Download {{ program }}
  ansible.builtin.get_url:
    url: "{{ programs[program].from }}/{{ programs[program].archive }}"
    checksum: sha256:{{ programs[program].from }}/{{ programs[program].sums }}
    dest: /var/cache/{{ program }}.tar.gz
    mode: "0644"
  become: true
  register: download
  tags: [no_heal]
- name: Install {{ program }}
  ansible.builtin.unarchive:
    src: /var/cache/{{ program }}.tar.gz
    remote_src: true
    include: ["{{ programs[program].member | default(program) }}"]
    extra_opts: ["--transform=s,.*/,,"]
    dest: /usr/local/bin
    owner: root
    group: root
    mode: "0755"
  become: true
  when: not (ansible_check_mode and download is changed)
