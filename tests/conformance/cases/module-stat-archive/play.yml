- hosts: all
  gather_facts: false
  tasks:
    - shell: cd {{ out }}; mkdir d; echo a > d/f
    - stat: {path: "{{ out }}/d/f", get_selinux_context: true}
      register: file
    - community.general.archive: {path: "{{ out }}/d/f", format: zstd}
      register: single
    - community.general.archive: {path: "{{ out }}/d", dest: "{{ out }}/all.tar.zst", format: zstd}
      register: tree
    - shell: cd {{ out }}; zstd -dc {{ single.dest }} > single; tar tf all.tar.zst | sort > members; rm {{ single.dest }} all.tar.zst
    - copy:
        dest: "{{ out }}/report"
        content: |
          {{ file.stat.selinux_context | length }} {{ file.stat.disk_usage_bytes == file.stat.blocks * 512 }}
          {{ single.dest | basename }} {{ single.dest_state }} {{ tree.dest_state }}
