- hosts: all
  gather_facts: false
  tasks:
    - copy: {dest: "{{ out }}/{{ item.key }}", content: "{{ item.value }}", mode: "0755"}
      check_mode: false
      with_dict:
        first: |
          # A comment.
          UUID=abc /no/z\040z xfs ro 0 2

          /swap none swap sw 0 0 # Another.
          tmpfs /no/a tmpfs rw 1
          server:/a\040b /no/a nfs4 hard
        second: |
          LABEL=x /no/a ext4 defaults 0 0
          /dev/nothing /no/b ext4 defaults 0 0
        broken: |
          a /no/c ext4 defaults 0 0
          b /no/d ext4
        lister: |
          #!/bin/sh
          echo '/dev/nothing on /no/e type ext4 (rw,relatime)'
          echo 'tmpfs on /no/f type tmpfs (ro)'
        slow: |
          #!/bin/sh
          exec sleep 60
    - file: {path: "{{ out }}/link", src: first, state: link}
      check_mode: false
    - mount_facts: "{{ item }}"
      loop:
        - {sources: ["{{ out }}/first", "{{ out }}/second"]}
        - {sources: ["{{ out }}/first", "{{ out }}/link", "{{ out }}/second"], include_aggregate_mounts: true, fstypes: [ext*, nfs?]}
        - {sources: "{{ out }}/first", devices: "[!/]*", include_aggregate_mounts: false}
        - {sources: ["{{ out }}/broken", "{{ out }}/none", "{{ out }}"]}
        - {sources: [mount], mount_binary: "{{ out }}/lister"}
        - {sources: [mount], mount_binary: "{{ out }}/slow", timeout: 0.2}
        - {sources: [mount], mount_binary: "{{ out }}/slow", timeout: 0.2, on_timeout: warn}
        - {sources: [mount], mount_binary: /bin/false}
        - {sources: [mount], mount_binary: ~}
        - {sources: [""]}
        - {timeout: 0}
      register: done
      ignore_errors: true
    - mount_facts: {fstypes: proc, sources: "{{ item }}", timeout: 60, include_aggregate_mounts: false}
      loop: [[mount], [static, dynamic], []]
      register: real
    - copy:
        dest: "{{ out }}/results"
        content: |
          {% for one in done.results %}
          {{ 'failed' if one is failed else [one.ansible_facts.mount_points | list, one.ansible_facts] | to_json(sort_keys=true) | replace(out, '') }}
          {% endfor %}
          {% for one in real.results %}
          {{ one.ansible_facts.mount_points['/proc'] | reject('in', ['dump', 'passno']) | sort }}
          {% endfor %}
          {{ ansible_facts.mount_points['/proc'].fstype }}
      check_mode: false
