- hosts: all
  gather_facts: false
  vars:
    web: http://127.0.0.1:8080
    tls: {url: "https://localhost:8443/echo", client_cert: /opt/tls/client.pem, client_key: /opt/tls/client.key}
    out: /tmp/hostwright-twin-out
  tasks:
    - copy: {src: server.py, dest: /var/made/server.py}
    - shell: systemd-run -u web --working-directory /var/made python3 server.py; mkdir /opt/got /opt/packed
      args: {creates: /opt/got}
    - wait_for: {port: 8080}

    - get_url: "{{ item }}"
      loop:
        - {dest: /opt/got/a, url: "{{ web }}/tree/bin/tool", mode: "0755", owner: ops}
        - {dest: /opt/got/a, url: "{{ web }}/tree/bin/tool"}
        - {dest: /opt/got/a, url: "{{ web }}/tree/bin/tool", force: true, mode: "0755"}
        - {dest: /opt/got/a, url: "{{ web }}/tree/bin/tool", checksum: "sha256:{{ web }}/sums"}
        - {dest: /opt/got/a, url: "{{ web }}/tree/etc/a.conf", checksum: "sha256:{{ web }}/sums"}
        - {dest: /opt/got/a, url: "{{ web }}/tree/bin/tool", checksum: "md5:0123"}
        - {dest: /opt/got/a, url: "{{ web }}/tree/bin/tool", checksum: "sha256:{{ 'tool\n' | hash('sha256') | upper }}"}
        - {dest: /opt/got, url: "{{ web }}/named"}
        - {dest: /opt/got/, url: "{{ web }}/tree/etc/a.conf?x=1"}
        - {dest: /opt/got/plain, url: "{{ web }}/gzip"}
        - {dest: /opt/got/local, url: "file:///var/made/sums", force: true}
        - {dest: /opt/got/basic, url: "{{ web }}/basic", username: me, password: sesame, headers: {X-Own: 1}}
        - "{{ tls | combine({'dest': '/opt/got/tls', 'validate_certs': false}) }}"
        - "{{ tls | combine({'dest': '/opt/got/untrusted'}) }}"
        - {dest: /opt/got/none, url: "{{ web }}/none"}
        - {dest: /opt/none/a, url: "{{ web }}/sums"}
      register: done
      ignore_errors: true
    - {import_tasks: ../record.yml, vars: {skip: [src, elapsed]}}

    - uri: "{{ item }}"
      loop:
        - {url: "{{ web }}/echo", return_content: true, headers: {X-Own: own}}
        - {body: {a: [1, é]}, body_format: json, method: post, url: "{{ web }}/echo"}
        - {body: {a: [1, b c], d: "&"}, body_format: form-urlencoded, method: POST, url: "{{ web }}/echo"}
        - {body: text, method: PUT, url: "{{ web }}/echo", http_agent: own}
        - {src: parts/2.conf, method: POST, url: "{{ web }}/echo"}
        - {src: /var/made/parts/1, remote_src: true, method: POST, url: "{{ web }}/echo"}
        - {method: DELETE, url: "{{ web }}/echo"}
        - {url: "{{ web }}/moved"}
        - {follow_redirects: none, status_code: "301,302", url: "{{ web }}/moved"}
        - {method: POST, url: "{{ web }}/moved", status_code: 302}
        - {follow_redirects: all, method: POST, body: x, url: "{{ web }}/moved"}
        - {url: "{{ web }}/basic", status_code: [401]}
        - {user: me, password: sesame, url: "{{ web }}/digest"}
        - {url: "http://me:sesame@127.0.0.1:8080/basic", force_basic_auth: true}
        - {url: "{{ web }}/teapot", status_code: 404, return_content: true}
        - {url: "{{ web }}/teapot"}
        - {url: "{{ web }}/named", dest: /opt/got/answer, mode: "0600"}
        - {url: "{{ web }}/echo", creates: /opt/got}
        - {url: "{{ web }}/echo", removes: /opt/none}
        - {url: "http://localhost/echo", unix_socket: /run/web.sock}
        - "{{ tls | combine({'ca_path': '/opt/tls/ca.pem'}) }}"
      register: done
      ignore_errors: true
    - {import_tasks: ../record.yml, vars: {skip: [date, elapsed, connection]}}
    - {uri: {url: "http://127.0.0.1:9"}, register: refused, failed_when: "refused.status != -1 or 'Connection refused' not in refused.msg"}

    - file: {path: "/opt/out/{{ item }}", state: directory}
      loop: [a, b, c, d, e, f, g, h, i]
    - fetch: "{{ item }}"
      loop:
        - {src: /var/made/tree.tar.gz, dest: "{{ out }}/", flat: true}
        - {src: /var/made/tree.tar.gz, dest: "{{ out }}/tree.tar.gz", flat: true}
        - {src: /var/made/sums, dest: "{{ out }}"}
        - {src: /var/made/none, dest: "{{ out }}", fail_on_missing: false}
        - {src: /var/made/none, dest: "{{ out }}"}
        - {src: /var/made, dest: "{{ out }}"}
      register: done
      ignore_errors: true
    - {import_tasks: ../record.yml, vars: {skip: [remote_md5sum]}}
    - unarchive: "{{ item }}"
      loop:
        - {dest: /opt/out/a, src: "{{ out }}/tree.tar.gz", list_files: true}
        - {dest: /opt/out/a, src: /var/made/tree.tar, remote_src: true}
        - {dest: /opt/out/b, src: /var/made/tree.tar.xz, remote_src: true, extra_opts: [--strip-components=1], owner: ops, mode: g+w}
        - {dest: /opt/out/c, src: /var/made/tree.tar.bz2, copy: false, exclude: ["*.log"], list_files: true}
        - {dest: /opt/out/d, src: /var/made/tree.tar.zst, remote_src: true, include: [tree/bin/tool], group: ops}
        - {dest: /opt/out/e, src: "{{ web }}/tree.tar.gz", remote_src: true, creates: /opt/out/e/tree}
        - {dest: /opt/out/f, src: /var/made/tree.zip, remote_src: true, exclude: ["*.log", tree/link], list_files: true}
        - {dest: /opt/out/g, src: /var/made/tree.zip, remote_src: true, include: [tree/bin/tool], mode: "0700"}
        - {dest: /opt/out/none, src: /var/made/tree.tar, remote_src: true}
        - {dest: /opt/out/h, src: /var/made/sums, remote_src: true}
      register: done
      ignore_errors: true
    # Ansible reports some of tar's own output, and names every compressed tar after gzip if it can.
    - {import_tasks: ../record.yml, vars: {skip: [src, extract_results, handler]}}
    - {shell: "echo edited >/opt/out/a/tree/etc/a.conf"}
    - unarchive: {dest: /opt/out/a, src: /var/made/tree.tar, remote_src: true}

    - assemble: "{{ item }}"
      loop:
        - {dest: /opt/out/i/all, src: /var/made/parts, mode: "0640"}
        - {dest: /opt/out/i/parted, src: /var/made/parts, delimiter: '#\t-', ignore_hidden: true, validate: grep two %s}
        - {dest: /opt/out/i/own, src: parts, remote_src: false, regexp: '\.conf$', delimiter: "--\n"}
        - {dest: /opt/out/i/bad, src: /var/made/parts, validate: grep none %s}
        - {dest: /opt/out/i/none, src: /var/made/none}
      register: done
      ignore_errors: true
    - {import_tasks: ../record.yml, vars: {skip: [src, md5sum, msg, validation, path]}}

    - shell: cp -a /var/made/tree /opt/packed/gone; cp /var/made/sums /opt/packed/
      args: {creates: /opt/packed/sums}
    - community.general.archive: "{{ item }}"
      loop:
        - {dest: /opt/packed/a.tgz, path: /var/made/tree, mode: "0600"}
        - {dest: /opt/packed/b.tar, path: /var/made/tree/, format: tar, exclusion_patterns: ["*.log"]}
        - {dest: /opt/packed/c.txz, path: ["/var/made/tree/*/*", /var/made/none], exclude_path: ["/var/made/tree/etc/b*"], format: xz}
        - {dest: /opt/packed/d.zip, path: [/var/made/tree/bin, /var/made/sums], format: zip}
        - {dest: /opt/packed/e.tbz, path: /opt/packed/gone, format: bz2, remove: true}
        - {path: /opt/packed/sums}
        - {path: /var/made/none}
        - {path: /var/made/tree}
      register: done
      ignore_errors: true
    - import_tasks: ../record.yml
      vars:
        skip: [size, archived, expanded_paths]
        show: cd /opt/packed; ls; zcat sums.gz; zipinfo -1 d.zip | sort; for one in ?.t*; do tar -tvf $one | sort; done

    - git: "{{ {'repo': '/var/made/repo'} | combine(item) }}"
      loop:
        - {dest: /opt/git/a}
        - {dest: /opt/git/a, version: side}
        - {dest: /opt/git/a, version: v1}
        - {dest: /opt/git/a, version: main, update: false}
        - {dest: /opt/git/a, version: main}
        - {dest: /opt/git/a, version: none}
        - {dest: /opt/git/b, version: side, depth: 1, remote: up, umask: "0027"}
        - {dest: /opt/git/c, version: v1, single_branch: true, archive: /opt/git/c.tar, archive_prefix: c/}
        - {dest: /opt/git/d, recursive: false, separate_git_dir: /opt/apart.git}
        - {dest: /opt/bare, bare: true}
        - {dest: /opt/git/none, clone: false, version: side}
        - {dest: /opt/git/e, repo: /var/made/none}
      register: done
      ignore_errors: true
    - {import_tasks: ../record.yml, vars: {show: "for one in a b c d; do git -C /opt/git/$one status -sb; git -C /opt/git/$one log --oneline; done"}}
    - shell: echo edited >/opt/git/a/file; git -C /var/made/repo rev-parse --short side
      register: side
    - git: "{{ {'repo': '/var/made/repo', 'dest': '/opt/git/a'} | combine(item) }}"
      loop: [{}, {force: true}, {version: "{{ side.stdout }}"}, {version: main}]
      register: done
      ignore_errors: true
    - import_tasks: ../record.yml

    - ansible.posix.synchronize: "{{ item }}"
      loop:
        - {src: parts/, dest: /opt/synced/, owner: false, group: false, times: false, checksum: true, rsync_opts: ["--exclude=*.txt"], use_ssh_args: true}
        - {src: /var/made/tree, dest: "{{ out }}/pulled", mode: pull, use_ssh_args: true}
        - {src: "{{ out }}/pulled/tree/", dest: /opt/synced/tree, delete: true, use_ssh_args: true}
      register: done
    - {import_tasks: ../record.yml, vars: {skip: [cmd]}}
    - ansible.posix.synchronize: {src: /var/made/tree/, dest: /opt/synced/here}
      delegate_to: "{{ inventory_hostname }}"
    - {file: {path: "{{ out }}", state: absent}, delegate_to: localhost}

    - {tempfile: "{{ item }}", loop: [{suffix: .x}, {state: directory, prefix: own., path: /var/tmp}], register: done}
    - {import_tasks: ../record.yml, vars: {skip: [path], show: "ls -d /tmp/ansible.*.x /var/tmp/own.* | wc -l"}}
