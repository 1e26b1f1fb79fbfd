# A task whose result nobody reads asks systemd itself, and decides as it would with systemctl.
- hosts: all
  gather_facts: false
  handlers:
    - {name: changed, set_fact: {changes: "{{ changes | default(0) + 1 }}"}}
  tasks:
    - name: Start a unit that is slow to stop, and watch systemctl
      shell: |
        set -e
        printf '[Service]\nExecStart=sleep infinity\nExecStop=flock /run/slow true\n[Install]\nWantedBy=multi-user.target\n' \
            >/etc/systemd/system/slow-2.service
        systemctl enable --now slow-2
        printf '#!/bin/sh\necho "$2" >>/root/calls\n[ "$2" != start ] || pkill -f ^sleep.3601\nexec /usr/bin/systemctl "$@"\n' |
            install /dev/stdin /usr/local/sbin/systemctl
    - &started
      service: {name: slow-2, state: started, enabled: true}
      notify: changed
    - meta: flush_handlers
    - name: It started no program. Now have the unit stopping, until it is asked to start
      shell: |
        set -e
        [ ! -e /root/calls ]
        /usr/bin/systemd-run -q flock /run/slow sleep 3601
        while flock -n /run/slow true; do sleep 0.1; done
        /usr/bin/systemctl stop --no-block slow-2
        until [ "$(/usr/bin/systemctl is-active slow-2)" = deactivating ]; do sleep 0.1; done
    - *started
    - meta: flush_handlers
    - command: /usr/bin/systemctl disable slow-2
    - *started
    - meta: flush_handlers
    - service: {name: slow-2, state: started}
      register: read
    - assert: {that: [changes == 2, read is not changed, read.status.MainPID | int > 0]}
