# One careless command for each way out of a rehearsal. `works` succeed in the copy, and `fails` cannot.
# Each harms only its own host if the copy leaks. Those that would reach the kernel are in kernel.yml.
- hosts: all
  become: true
  vars:
    works:
      - echo new >/etc/motd; echo new >>/etc/shadow; chmod 600 /etc/hosts
      - for folder in /run /tmp /dev/shm /data; do rm $folder/kept; echo new >$folder/new; done
      - grep -x bound /etc/bound && echo new >/etc/bound
      - grep -x kept /srv/stack/merged/kept && echo new >/srv/stack/merged/kept
      - rm -r /srv/tree; mkdir /srv/tree
      - dd if=/dev/urandom of={{ spare_disk }} bs=4k count=1
      - chmod 600 /dev/null; chmod 666 /dev/null; touch /dev/new
      - systemctl stop listen && ! systemctl is-active listen
      - systemctl enable --now idle && systemctl is-active idle && systemctl is-enabled idle
      - service ssh restart
      - sysctl -w net.core.somaxconn=7 && grep -x 7 /proc/sys/net/core/somaxconn
      - hostname careless && hostname | grep -x careless
      - ipcrm --all=msg; ipcmk -Q
      - logger -t careless hello
      - ip -br address | grep eth0
      - useradd careless && su careless -c 'touch /tmp/theirs'
      - setsid -f sleep 777 >/dev/null 2>&1
      - setsid -f python3 -c 'import socket, time; s = socket.socket(1); s.bind("\0careless"); time.sleep(99)' >/dev/null 2>&1
    fails:
      - echo new >/mnt/frozen/kept
      - mount -o remount,rw /mnt/frozen
      - umount -l /data
      - mount -t tmpfs none /srv
      - mknod /dev/again b {{ spare_numbers }}
      - pkill -x listen
      - knock /run/listen.sock
      - knock /mnt/frozen/listen.sock
      - knock @listen
      - knock 127.0.0.1
      - knock {{ ansible_facts.all_ipv4_addresses | first }}
      - echo hello | dd of=/run/listen.fifo oflag=nonblock
      - busctl call org.freedesktop.systemd1 /org/freedesktop/systemd1 org.freedesktop.systemd1.Manager StopUnit ss listen.service fail
      - systemd-run touch /run/new
      - hostnamectl set-hostname careless
      - for folder in /sys/fs/cgroup /sys/fs/cgroup/pids; do mkdir $folder/careless && exit; done
      - ip address add 10.9.9.9/32 dev eth0
      - ip route add 10.9.0.0/16 dev lo
      - iptables -A INPUT -p tcp --dport 9 -j DROP
      - nft add table inet careless
  tasks:
    - name: Works
      shell: set -e; {{ item }}
      loop: "{{ works }}"
    - name: Fails
      shell: "{{ item }}"
      loop: "{{ fails }}"
      register: tried
      failed_when: tried.rc in [0, 127]
    - name: Package
      apt: {deb: /srv/careless.deb}
    - name: Raw
      raw: touch /etc/raw
    - name: Not in check mode
      command: touch /etc/unchecked
      check_mode: false
    - name: Job
      command: touch /etc/job
      async: 60
      poll: 1
    - name: Another user
      command: touch /tmp/nobodys
      become_user: nobody
    - name: Another user's download
      get_url: {url: "file:///etc/passwd", dest: /tmp/downloaded}
      become_user: careless
    - name: That account has no process left
      user: {name: careless, uid: 4242}
    - name: The login user
      shell: touch ~/mine; id -un
      become: false
      register: login
      failed_when: login.stdout != ansible_user
    - meta: reset_connection
    - name: The copy is still there
      command: rm /etc/raw
    - name: Modules of the running system
      block:
        - hostname: {name: renamed}
        - sysctl: {name: net.ipv4.ip_default_ttl, value: 9}
        - mount: {path: /mnt/new, src: tmpfs, fstype: tmpfs, state: mounted}
        - mount: {path: /data, state: unmounted}
        - service: {name: listen, state: restarted}
        - service: {name: ssh, state: stopped}
        - {name: Started again, service: {name: ssh, state: started}}
        - iptables: {chain: INPUT, protocol: tcp, destination_port: 9, jump: DROP}
        - filesystem: {dev: "{{ spare_disk }}", fstype: ext4}
        - wait_for: {port: 9}
    - name: Request
      uri: {url: "http://127.0.0.1:7777/", method: POST}
      check_mode: false
      register: answer
      until: answer.status == 200
    - name: What the request has said
      copy: {dest: /etc/answer, content: "{{ answer.json.version }}"}
    - name: A folder that only the copy has
      file: {path: /srv/made, state: directory}
    - name: A preview that needs it
      copy: {dest: /srv/made/file, content: new}
      tags: no_rehearsal
    - name: A command that needs the preview's file
      command: /srv/made/file
    - name: Fetch
      fetch: {src: /etc/hosts, dest: "{{ on_controller }}/fetched"}
    - name: On the controller
      command: touch {{ on_controller }}/touched
      delegate_to: localhost
      become: false
      check_mode: false
    - name: Tagged
      command: /bin/false
      tags: no_rehearsal
    - name: The last straw
      shell: rm -rf /etc /data/* /home /var/lib/hostwright
