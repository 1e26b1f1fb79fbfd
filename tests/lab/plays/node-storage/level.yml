- name: Destroy the last array by name, and make one of level {{ item }}
  hostwright.node.raid:
    devices: "{{ three + ['/dev/vdd4'] }}"
    level: "{{ item }}"
    mountpoint: /srv/data
    fstype: ext4
    wipe: "{{ (last | default(adopted)).array_uuid }}"
  register: last
- name: It is empty, and of that level
  shell: |
    set -e
    [ ! -e /srv/data/data ]; grep -qx raid{{ item }} /sys/block/{{ last.device | basename }}/md/level
    touch /srv/data/data; umount /srv/data; udevadm settle; mdadm --stop {{ last.device }}
