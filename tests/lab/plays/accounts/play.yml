# Users and groups, against the real shadow tools. Each row says whether it should change anything on a fresh host.
- hosts: all
  become: true
  gather_facts: false
  vars:
    hash: $6$saltsalt$qFmFH.bQmmtXzyBY0s9v7Oicd2z4XSIecDzlB5KiA2/jctKu9YterLp8wwnSq.qc.eoxqOmSuNp2xS0ktL3nh/
  tasks:
    - stat: {path: /srv/users-False}
      register: earlier
    - name: Manage groups
      group:
        name: "{{ item.name | default(omit) }}"
        state: "{{ item.state | default(omit) }}"
        gid: "{{ item.gid | default(omit) }}"
        system: "{{ item.system | default(omit) }}"
        non_unique: "{{ item.non_unique | default(omit) }}"
        gid_min: "{{ item.gid_min | default(omit) }}"
        gid_max: "{{ item.gid_max | default(omit) }}"
        force: "{{ item.force | default(omit) }}"
      loop:
        - {name: red, gid: 2001, changes: true}
        - {name: red, gid: 2001, changes: false}
        - {name: red, gid: 2002, changes: true}
        - {name: blue, system: true, changes: true}
        - {name: green, gid_min: 3000, gid_max: 3100, changes: true}
        - {name: alias, gid: 2002, non_unique: true, changes: true}
        - {name: alias, state: absent, force: true, changes: true}
        - {name: alias, state: absent, changes: false}
        - {name: carol, changes: true}
      register: groups_done
    - name: Manage users
      user:
        name: "{{ item.name | default(omit) }}"
        state: "{{ item.state | default(omit) }}"
        uid: "{{ item.uid | default(omit) }}"
        non_unique: "{{ item.non_unique | default(omit) }}"
        group: "{{ item.group | default(omit) }}"
        groups: "{{ item.groups | default(omit) }}"
        append: "{{ item.append | default(omit) }}"
        comment: "{{ item.comment | default(omit) }}"
        home: "{{ item.home | default(omit) }}"
        create_home: "{{ item.create_home | default(omit) }}"
        move_home: "{{ item.move_home | default(omit) }}"
        skeleton: "{{ item.skeleton | default(omit) }}"
        umask: "{{ item.umask | default(omit) }}"
        shell: "{{ item.shell | default(omit) }}"
        system: "{{ item.system | default(omit) }}"
        uid_min: "{{ item.uid_min | default(omit) }}"
        uid_max: "{{ item.uid_max | default(omit) }}"
        password: "{{ item.password | default(omit) }}"
        update_password: "{{ item.update_password | default(omit) }}"
        password_lock: "{{ item.password_lock | default(omit) }}"
        expires: "{{ item.expires | default(omit) }}"
        password_expire_max: "{{ item.password_expire_max | default(omit) }}"
        password_expire_min: "{{ item.password_expire_min | default(omit) }}"
        password_expire_warn: "{{ item.password_expire_warn | default(omit) }}"
        password_expire_account_disable: "{{ item.password_expire_account_disable | default(omit) }}"
        remove: "{{ item.remove | default(omit) }}"
        force: "{{ item.force | default(omit) }}"
      loop:
        - {name: alice, uid: 2100, group: red, groups: [blue, green], comment: "A, -x", shell: /bin/bash, password: "{{ hash }}", changes: true}
        - {name: alice, uid: 2100, group: "2002", groups: "green,blue", comment: "A, -x", shell: /bin/bash, password: "{{ hash }}", changes: false}
        - {name: alice, groups: [blue], append: true, changes: false}
        - {name: alice, groups: [adm], append: true, changes: true}
        - {name: alice, groups: [adm, red], changes: true}
        - {name: alice, groups: [adm, red], changes: false}
        - {name: alice, password: "*", update_password: on_create, changes: false}
        - {name: alice, password_lock: true, changes: true}
        - {name: alice, password_lock: true, password: "{{ hash }}", changes: false}
        - {name: alice, password_lock: false, changes: true}
        - {name: alice, expires: 4102444800, changes: true}
        - {name: alice, expires: 4102444800, changes: false}
        - {name: alice, password_expire_max: 90, password_expire_min: 1, password_expire_warn: 9, changes: true}
        - {name: alice, password_expire_max: 90, changes: false}
        - {name: alice, password_expire_account_disable: 5, changes: true}
        - {name: alice, home: /home/moved, move_home: true, changes: true}
        - {name: bob, system: true, create_home: false, expires: 4102444800, groups: [blue], changes: true}
        - {name: bob, create_home: false, expires: -1, groups: "", changes: true}
        - {name: bob, changes: true}
        - {name: carol, home: /srv/homes/deep/carol, umask: "027", uid_min: 4000, uid_max: 4100, changes: true}
        - {name: dave, uid: 2100, non_unique: true, skeleton: /etc/apt/apt.conf.d, password: "{{ hash }}", password_lock: true, changes: true}
        - {name: erin, changes: true}
        - {name: erin, state: absent, remove: true, changes: true}
        - {name: erin, state: absent, changes: false}
      loop_control: {label: "{{ item.name }}"}
      register: users_done
    - name: Make a key with a passphrase
      user: {name: carol, generate_ssh_key: true, ssh_key_type: ed25519, ssh_key_comment: lab, ssh_key_passphrase: open sesame}
      register: key
    - name: Refuse what cannot be done
      user:
        name: "{{ item.name | default(omit) }}"
        group: "{{ item.group | default(omit) }}"
        groups: "{{ item.groups | default(omit) }}"
      loop: [{name: frank, group: nowhere}, {name: root, groups: [nowhere]}, {name: "bad:name"}]
      register: refused
      ignore_errors: true
    - name: Keep the results for comparison
      copy:
        dest: /srv/groups-{{ ansible_check_mode }}
        force: false
        content: |
          {% for r in groups_done.results %}
          {{ loop.index }}{% for key in (keys[:1] if r.failed or ansible_check_mode else keys) if key in r %} {{ key }}={{ r[key] | to_json }}{% endfor %}

          {% endfor %}
      vars:
        keys: [changed, name, state, gid, system]
      check_mode: false
    - name: Keep the results for comparison
      copy:
        dest: /srv/users-{{ ansible_check_mode }}
        force: false
        content: |
          {% for r in users_done.results %}
          {{ loop.index }}{% for key in (keys[:1] if r.failed or ansible_check_mode else keys) if key in r %} {{ key }}={{ r[key] | to_json }}{% endfor %}

          {% endfor %}
      vars:
        keys: [changed, name, state, uid, group, groups, comment, home, shell, system, create_home, append, move_home, force, remove, password]
      check_mode: false
    - when: not ansible_check_mode and not earlier.stat.exists
      block:
        - shell: |
            getent shadow alice | cut -d: -f2,4-8; id -Gn alice; id -Gn bob; stat -c '%U %a' /srv/homes/deep/carol
            ssh-keygen -y -P 'open sesame' -f ~carol/.ssh/id_ed25519; ls -d /home/*; stat -c '%U %a' ~carol/.ssh ~carol/.ssh/*
          register: seen
        - assert:
            that:
              - (groups_done.results + users_done.results) | map(attribute='changed') | list == (groups_done.results + users_done.results) | map(attribute='item.changes') | list
              - refused.results | map(attribute='failed') | list == [true, true, true]
              - seen.stdout_lines[:4] == [hash ~ ':1:90:9:5:47482', 'red adm', 'bob', 'carol 700']
              - seen.stdout_lines[4] == key.ssh_public_key
              - "'/home/moved' in seen.stdout_lines and '/home/bob' in seen.stdout_lines and '/home/erin' not in seen.stdout_lines"
              - seen.stdout_lines[-3:] == ['carol 700', 'carol 600', 'carol 644']
    - name: Drop the key, which is random
      file: {path: /srv/homes/deep/carol/.ssh, state: absent}
