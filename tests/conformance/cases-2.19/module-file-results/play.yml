- hosts: all
  gather_facts: false
  tasks:
    - shell: |
        mkdir -p d/sub empty full/x; echo a > f; echo b > g; echo c > h; touch d/sub/x
        ln -s f to-f; ln -s d to-d; ln -s nowhere dangling; ln -s sub/x d/inner; ln -s g relink; ln -s d drop-link
      args: {chdir: "{{ out }}", creates: f}
      check_mode: false
    - file:
        path: "{{ out }}/{{ item.path }}"
        state: "{{ item.state | default(omit) }}"
        src: "{{ item.src | default(omit) }}"
        mode: "{{ item.mode | default(omit) }}"
        force: "{{ item.force | default(omit) }}"
        follow: "{{ item.follow | default(omit) }}"
        recurse: "{{ item.recurse | default(omit) }}"
        modification_time: "{{ item.time | default(omit) }}"
        access_time: "{{ item.time | default(omit) }}"
      loop:
        - {path: f}
        - {path: d}
        - {path: to-f}
        - {path: to-f, state: file, mode: "0600"}
        - {path: to-d, state: directory, mode: "0711"}
        - {path: to-d, state: directory, follow: false}
        - {path: to-f, state: file, follow: false}
        - {path: d, state: file}
        - {path: g, mode: "u+x,g=u,o-r"}
        - {path: h, mode: "a=rX,u+ws"}
        - {path: h, time: "202001020304.05"}
        - {path: h, time: "202001020304.05"}
        - {path: new/a/b/, state: directory, mode: "u=rwx,g=rxs,o="}
        - {path: d, recurse: true, mode: "go-rwx"}
        - {path: f, recurse: true}
        - {path: relink, src: h, state: link}
        - {path: relink, src: h, state: link, mode: "0640"}
        - {path: g, src: f, state: link}
        - {path: empty, src: f, state: link}
        - {path: empty, src: f, state: link, force: true}
        - {path: full, src: f, state: link, force: true}
        - {path: dangling, src: nowhere, state: link}
        - {path: dangling, src: nowhere, state: link, force: true}
        - {path: no/parent, src: "{{ out }}/f", state: link}
        - {path: hard, src: "{{ out }}/f", state: hard}
        - {path: hard, src: "{{ out }}/f", state: hard}
        - {path: hard, state: file}
        - {path: g, src: "{{ out }}/f", state: hard}
        - {path: g, src: "{{ out }}/f", state: hard, force: true}
        - {path: hard2, src: "{{ out }}/none", state: hard}
        - {path: touched, state: touch, mode: "0604"}
        - {path: touched, state: touch, time: preserve}
        - {path: no/touched, state: touch}
        - {path: drop-link, state: absent}
        - {path: never, state: absent}
        - {path: f/below, state: absent}
        - {path: f/below, state: directory}
        - {path: f, state: file, src: g}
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
        keys: [changed, failed, path, dest, src, state, mode]
      check_mode: false
