# What `git` and `tar` said reaches the result.
- hosts: all
  gather_facts: false
  tasks:
    - shell: mkdir into; echo a > f; tar cf ../home/a.tar f
      args: {chdir: "{{ out }}"}
    - unarchive: {src: "{{ out }}/../home/a.tar", dest: "{{ out }}/into", remote_src: true, extra_opts: [--no-same-owner]}
      register: unpacked
    - git: {repo: "{{ out }}/none", dest: "{{ out }}/clone"}
      register: cloned
      failed_when: "'does not appear to be a git repository' not in cloned.stderr"
    - copy:
        dest: "{{ out }}/report"
        content: |
          {{ unpacked.extract_results | dict2items | rejectattr('key', 'eq', 'cmd') | items2dict | to_json(sort_keys=true) }}
          {{ [cloned.rc, cloned.stdout, cloned.stderr_lines | length > 0] }}
