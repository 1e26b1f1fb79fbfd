- hosts: all
  gather_subset: min
  vars:
    keys: http://ctl:8880/keys
    url: http://ctl:8880/samples/deb
    other: "{{ lookup('file', lookup('env', 'LAB') + '/share/keys/other.id') }}"
    wheels: --no-index --find-links /share/samples/wheels
  tasks:
    - apt_key: "{{ item }}"
      loop:
        - {url: "{{ keys }}/other.asc"}
        - {id: "0x{{ other[-8:] | lower }}", url: "{{ keys }}/nothing"}
        - {id: "{{ other }}", state: absent}
        - {id: "{{ other }}", state: absent}
        - {file: /share/keys/other.gpg, keyring: /etc/apt/trusted.gpg.d/other.gpg}
        - {data: "{{ lookup('file', lookup('env', 'LAB') + '/share/keys/lab.asc') }}", keyring: /etc/apt/lab.gpg}
        - {url: "{{ keys }}/lab.gpg", keyring: /etc/apt/lab.gpg}
        - {file: /etc/hostname}
        - {id: xyz}
      register: done
      ignore_errors: true
    - import_tasks: ../record.yml

    - apt_repository: "{{ item }}"
      loop:
        - {repo: "deb [signed-by=/share/keys/lab.gpg] {{ url }} noble stable", filename: stable, mode: "0640"}
        - {repo: "deb [signed-by=/share/keys/lab.gpg] {{ url }} noble stable"}
        - {repo: "deb http://ctl:8880/nothing noble main", update_cache_retries: 1}
        - {repo: "deb [arch=amd64] http://a.example.org:81/x-y/z/ noble main # why", update_cache: false}
        - {repo: "deb-src http://b.example.org noble main", filename: stable, update_cache: false}
        - {repo: "deb http://off.example.org noble main", update_cache: false}
        - {repo: nonsense}
      register: done
      ignore_errors: true
    - {import_tasks: ../record.yml, vars: {show: "tail /etc/apt/sources.list.d/*"}}
    - apt_repository: {repo: "{{ item }}", state: absent, update_cache: false}
      loop:
        - deb [arch=amd64] http://a.example.org:81/x-y/z/ noble main
        - deb-src http://b.example.org noble main
        - deb http://off.example.org noble main
        - deb http://never.example.org noble main
      register: done
    - {import_tasks: ../record.yml, vars: {show: "tail /etc/apt/sources.list.d/*"}}

    - deb822_repository: "{{ item }}"
      loop:
        - {name: My Repo_1.x, uris: "http://c.example.org", suites: noble, components: [main, stable], enabled: false,
           signed_by: "{{ keys }}/lab.asc", architectures: amd64, types: [deb, deb-src], by_hash: true, pdiffs: false,
           date_max_future: 5, inrelease_path: a/b, check_valid_until: false, allow_downgrade_to_insecure: false}
        - {name: binary, uris: "http://d.example.org", suites: ./, enabled: false, signed_by: "{{ keys }}/lab.gpg", mode: "0600"}
        - {name: inline, uris: "http://e.example.org", suites: ./, enabled: false, trusted: true, languages: en, targets: Packages,
           signed_by: "-----BEGIN PGP PUBLIC KEY BLOCK-----\n\nabcd\n-----END PGP PUBLIC KEY BLOCK-----\n"}
        - {name: path, uris: "http://f.example.org", suites: ./, enabled: false, signed_by: /share/keys/lab.gpg}
        - {name: binary, state: absent}
        - {name: binary, state: absent}
      register: done
    - import_tasks: ../record.yml

    - apt: {name: hw-app}
    - dpkg_selections: "{{ item }}"
      loop:
        - {name: hw-app, selection: hold}
        - {name: hw-app, selection: hold}
        - {name: hw-lib, selection: install}
        - {name: hw-nothing, selection: hold}
      register: done
      ignore_errors: true
    - {import_tasks: ../record.yml, vars: {show: apt-mark showhold}}

    - debconf: "{{ item }}"
      loop:
        - {name: hw-app, question: hw-app/flag, vtype: boolean, value: true}
        - {name: hw-app, question: hw-app/flag, vtype: boolean, value: "True"}
        - {name: hw-app, question: hw-app/text, vtype: string, value: "a: b", unseen: true}
        - {name: hw-app, question: hw-app/many, vtype: multiselect, value: [b, a]}
        - {name: hw-app, question: hw-app/many, vtype: multiselect, value: [a, b]}
        - {name: hw-app}
        - {name: hw-app, question: hw-app/text}
      register: done
      ignore_errors: true
    - {import_tasks: ../record.yml, vars: {show: debconf-show hw-app | sort}}
    - debconf: {name: hw-other, question: hw-other/secret, vtype: password, value: "{{ item }}"}
      loop: [sesame, sesame, other]
      register: done
    - {import_tasks: ../record.yml, vars: {skip: [current], show: debconf-get-selections | grep ^hw-other}}

    - community.general.alternatives: "{{ item }}"
      loop:
        - {name: hw, path: /usr/bin/true}
        - {name: hw, path: /usr/bin/true, link: /usr/local/bin/hw, state: present}
        - {name: hw, path: /usr/bin/false, priority: 10}
        - {name: hw, path: /usr/bin/false}
        - {name: hw, path: /usr/bin/false, state: auto}
        - {name: hw, path: /usr/bin/env, priority: 70, state: present, subcommands: [{name: hw2, link: /usr/local/bin/hw2, path: /usr/bin/id}]}
        - {name: hw, path: /usr/bin/true, state: absent}
        - {name: hw, path: /usr/bin/true, state: absent}
        - {name: hw, path: /nowhere}
      register: done
      ignore_errors: true
    - {import_tasks: ../record.yml, vars: {show: update-alternatives --query hw}}

    - copy: {dest: /opt/requirements.txt, content: "hw-app\n"}
    - pip: "{{ {'extra_args': wheels, 'virtualenv': '/var/venv', 'virtualenv_command': 'python3 -m venv'} | combine(item) }}"
      loop:
        - {name: hw_one, version: "1.0"}
        - {name: "hw-one<3,>=0.5"}
        - {name: [hw-one, hw-lib], state: latest}
        - {name: hw-one, state: forcereinstall}
        - {requirements: requirements.txt, chdir: /opt, umask: "0022"}
        - {name: hw-nothing}
        - {name: [hw-one, hw-lib], version: "1.0"}
        - {name: hw-one, state: absent, extra_args: ""}
        - {name: hw-one, state: absent, extra_args: ""}
      register: done
      ignore_errors: true
    - {import_tasks: ../record.yml, vars: {skip: [stdout, stdout_lines, stderr, stderr_lines], show: /var/venv/bin/pip freeze}}
    - pip: {name: []}
    - pip: {name: hw-one, executable: pip3, extra_args: "{{ wheels }}", break_system_packages: true}

    - package_facts:
    - shell: cat >>/srv/results
      args: {stdin: "{{ [packages['hw-app'], packages.bash, packages.libc6, packages | length] | to_json(sort_keys=true) }}"}
