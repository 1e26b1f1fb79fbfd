- hosts: all
  gather_facts: false
  tasks:
    - shell: |
        mkdir -p t/sub/deep t/.hid other; printf 'one\ntwo\n' > t/a.log; head -c 2048 /dev/zero > t/big; echo two > t/sub/b.log
        touch t/sub/deep/c.txt t/.hid/in other/far; touch -d 2001-01-01 t/old; ln -s a.log t/link; ln -s ../other t/door; chmod 755 t/big
      args: {chdir: "{{ out }}", creates: t}
    - find:
        paths: "{{ out }}/{{ item.path | default('t') }}"
        recurse: "{{ item.recurse | default(true) }}"
        patterns: "{{ item.patterns | default(omit) }}"
        excludes: "{{ item.excludes | default(omit) }}"
        use_regex: "{{ item.regex | default(omit) }}"
        contains: "{{ item.contains | default(omit) }}"
        read_whole_file: "{{ item.whole | default(omit) }}"
        file_type: "{{ item.type | default(omit) }}"
        age: "{{ item.age | default(omit) }}"
        size: "{{ item.size | default(omit) }}"
        depth: "{{ item.depth | default(omit) }}"
        follow: "{{ item.follow | default(omit) }}"
        mode: "{{ item.mode | default(omit) }}"
        exact_mode: "{{ item.exact | default(omit) }}"
      loop:
        - {}
        - {recurse: false}
        - {path: none}
        - {patterns: ['[ab]\.l'], regex: true}
        - {excludes: ["*.log", sub]}
        - {contains: tw}
        - {contains: wo}
        - {contains: 'ne\ntw', whole: true}
        - {type: link}
        - {type: any, size: 1k, patterns: [big, a.log, link]}
        - {age: 52w}
        - {age: -1d, size: "-8"}
        - {depth: 2}
        - {follow: true}
        - {mode: "0755"}
        - {mode: "u=rw,g=r,o=r"}
        - {mode: "0111", exact: false}
      register: found
    - stat: {path: "{{ out }}/t/{{ item[0] }}", checksum_algorithm: "{{ item[1] }}", get_mime: false, get_attributes: false}
      loop: [[a.log, md5], [a.log, sha224], [a.log, sha384], [big, sha512], [door, sha1], [a.log/below, sha1]]
      register: stats
      ignore_errors: true
    - copy:
        dest: "{{ out }}/report"
        content: |
          {% for r in found.results %}
          {{ loop.index }} {{ r.matched }} {{ r.examined }} {{ r.msg }} {{ r.skipped_paths | length }} {{ r.files | map(attribute='path') | sort | join(' ') | replace(out, '') }}
          {% endfor %}
          {{ found.results[0].files[0] | sort | join(' ') }}
          {% for r in stats.results %}
          {{ r.failed }} {{ r.stat | default({}) | sort | join(' ') }} {{ r.stat.checksum | default('') }} {{ r.stat.lnk_source | default('') | basename }}
          {% endfor %}
