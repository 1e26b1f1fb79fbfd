- hosts: all
  gather_facts: false
  tasks:
    - shell: |
        mkdir -p src/sub/empty into existing/sub; echo a > src/a; echo b > src/sub/b; ln -s a src/link; chmod 750 src/a src/sub
        echo old > existing/a; echo extra > existing/extra; echo t > target; ln -s target replaced; ln -s target followed
        cp -a src plain; rm plain/link; echo old > private; chmod 600 private; echo same > twin; ln -s twin to-twin
      args: {chdir: "{{ out }}", creates: src}
      check_mode: false
    - copy:
        dest: "{{ out }}/{{ item.dest }}"
        content: "{{ item.content | default(omit) }}"
        src: "{{ (out ~ '/' ~ item.src) if 'src' in item else omit }}"
        remote_src: "{{ item.remote | default(omit) }}"
        mode: "{{ item.mode | default(omit) }}"
        directory_mode: "{{ item.directory_mode | default(omit) }}"
        follow: "{{ item.follow | default(omit) }}"
        force: "{{ item.force | default(omit) }}"
        validate: "{{ item.validate | default(omit) }}"
        checksum: "{{ item.checksum | default(omit) }}"
      loop:
        - {dest: private, content: "new\n"}
        - {dest: private, content: "new\n"}
        - {dest: private, content: "new\n", mode: g+r}
        - {dest: private, content: "other\n", force: false}
        - {dest: symbolic, content: x, mode: u+x}
        - {dest: replaced, content: "r\n"}
        - {dest: followed, content: "f\n", follow: true}
        - {dest: to-twin, content: "same\n"}
        - {dest: into, content: x}
        - {dest: valid, content: good, validate: grep -q good %s}
        - {dest: invalid, content: bad, validate: grep -q good %s}
        - {dest: into, src: src/a}
        - {dest: into, src: src/a, mode: preserve}
        - {dest: made/deep/, src: src/a, directory_mode: "0700"}
        - {dest: right-sum, src: src/a, checksum: 3f786850e387550fdab836ed7e6dc881de23001b}
        - {dest: remote-file, src: src/a, remote: true}
        - {dest: remote-file, src: src/a, remote: true}
        - {dest: remote-kept, src: src/a, remote: true, mode: preserve}
        - {dest: remote-made/, src: src/a, remote: true}
        - {dest: remote-none, src: none, remote: true}
        - {dest: remote-tree, src: src, remote: true}
        - {dest: remote-tree, src: src, remote: true}
        - {dest: remote-contents, src: src/, remote: true}
        - {dest: existing, src: plain/, remote: true}
        - {dest: remote-mode, src: src/, remote: true, mode: "0700"}
        - {dest: local-tree, src: src}
        - {dest: local-tree, src: src}
        - {dest: local-kept, src: src/, mode: preserve}
      register: done
      ignore_errors: true
    - name: Report
      copy:
        dest: "{{ out }}/report-{{ ansible_check_mode }}"
        content: |
          {% for r in done.results %}
          {{ loop.index }}{% for key in (keys[:2] if r.failed or ansible_check_mode else keys) if r[key] | default(none) is not none %} {{ key }}={{ r[key] | to_json | replace(out, '') }}{% endfor %}

          {% endfor %}
      vars:
        keys: [changed, failed, dest, state, mode, checksum, md5sum]
      check_mode: false
